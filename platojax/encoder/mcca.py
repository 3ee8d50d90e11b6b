"""Multi-view canonical correlation analysis by generalized eigh. The kernels run under `jit` and `vmap`."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

import flax.struct
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from platojax.encoder.reliability import Repeats, partner_sums
from platojax.linalg import full_precision


@flax.struct.dataclass
class MCCA:
    """View i's components are `(view - means[i]) @ weights[i]`, best first."""

    weights: tuple[Float[Array, "_ dims"], ...]
    means: tuple[Float[Array, " _"], ...]
    correlation: Float[Array, " dims"]  # between views; with two views and no ridge, the canonical correlation
    solved: Bool[Array, ""]  # False when a view is singular: raise `ridge`


def leading_eigh(a: Float[Array, "n n"], b: Float[Array, "n n"], dims: int) -> tuple[Array, Array]:
    """The largest solutions of a w = value b w, with w'b w = 1 and the largest entry of each w positive."""
    values, vectors = jax.scipy.linalg.eigh(a, b)
    values, vectors = values[::-1][:dims], vectors[:, ::-1][:, :dims]
    return values, jnp.where(vectors.max(0) < -vectors.min(0), -vectors, vectors)


@partial(jax.jit, static_argnames="dims")
@full_precision
def mcca(
    views: Sequence[Float[Array, "rows _"]], dims: int, ridge: float = 0.0, mask: Bool[Array, " rows"] | None = None
) -> MCCA:
    """One projection for each view, maximising the summed covariance between views (Kettenring 1971, SUMCOR).

    With X the centred views side by side, solve (X'X - D + R) w = value R w, where D holds the diagonal blocks of X'X
    and R = (1 - ridge) D + ridge I. As in mvlearn, the ridge acts on sums of squares, where cca-zoo's acts on
    covariances. Views may differ in width. Rows outside `mask` are ignored.
    """
    keep = jnp.ones(len(views[0])) if mask is None else mask.astype(float)
    means = tuple(keep @ view / keep.sum() for view in views)
    centred = [keep[:, None] * (view - mean) for view, mean in zip(views, means, strict=True)]
    order = range(len(views))
    upper = {(i, j): centred[i].T @ centred[j] for i in order for j in order if i < j}
    own = [(1 - ridge) * view.T @ view + ridge * jnp.eye(view.shape[1]) for view in centred]
    between = jnp.block(
        [[upper[i, j] if i < j else upper[j, i].T if j < i else jnp.zeros_like(own[i]) for j in order] for i in order]
    )
    values, vectors = leading_eigh(between, jax.scipy.linalg.block_diag(*own), dims)
    weights = jnp.split(vectors, list(accumulate(view.shape[1] for view in views[:-1])))
    return MCCA(tuple(weights), means, values / (len(views) - 1), jnp.isfinite(vectors).all())


def repeat_covariances(
    rows: Float[Array, "rows n"], repeats: Repeats
) -> tuple[Float[Array, "n n"], Float[Array, "n n"]]:
    """Covariance between repeats, and the covariance of the same trials with themselves.

    Their generalized eigenvectors are MCCA with one projection for all showings, however many each stimulus has, and
    the eigenvalues are correlations between repeats.
    """
    weighted = (repeats.weight[:, None] * rows).T
    between = weighted @ partner_sums(rows, repeats)
    return (between + between.T) / 2, weighted @ (repeats.partners[:, None] * rows)
