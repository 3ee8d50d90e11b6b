"""Sums of rows by label, on the host: the sizes differ from call to call, and would each be compiled."""

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse


def group_sums(
    labels: Int[np.ndarray, " rows"], rows: Float[np.ndarray, "rows width"], groups: int
) -> Float[np.ndarray, "groups width"]:
    """A sparse product, which is many times quicker than `np.add.at`."""
    members = sparse.coo_array((np.ones(len(rows), rows.dtype), (labels, np.arange(len(rows)))), (groups, len(rows)))
    return members.tocsr() @ rows
