"""CCA in closed form. It has no constraint to search for, so it runs on the host and nothing is compiled."""

import numpy as np
from jaxtyping import Float

from platojax.crm._columns import Spectrum, whitening_from


def canonical_weights(
    spectra: tuple[Spectrum, Spectrum], cxy: Float[np.ndarray, "p q"], ridge: tuple[float, float], count: int
) -> tuple[Float[np.ndarray, "p count"], Float[np.ndarray, "q count"]]:
    """The leading pairs, from each view's eigenvalues and vectors, which all ridges share. Past the rank they are 0."""
    to_x, to_y = (
        whitening_from((values + added, vectors)) for (values, vectors), added in zip(spectra, ridge, strict=True)
    )
    if to_x.shape[1] < to_y.shape[1]:
        return canonical_weights(spectra[::-1], cxy.T, ridge[::-1], count)[::-1]
    a = to_x.T @ (cxy @ to_y)
    v = np.linalg.eigh(a.T @ a)[1][:, ::-1][:, :count]
    u, lengths = np.linalg.qr(a @ v)
    kept = np.eye(v.shape[1], count)
    return to_x @ (u * np.where(lengths.diagonal() < 0, -1, 1)) @ kept, to_y @ v @ kept
