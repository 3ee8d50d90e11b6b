"""Small dense linear algebra shared by the encoder, the aligners and CRM. All of it runs under `jit` and `vmap`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax.linalg import SvdAlgorithm, svd
from jaxtyping import Array, Float


def full_precision[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Keep a GPU from rounding the factors of the function's products to three digits."""

    @wraps(function)
    def precise(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.default_matmul_precision("highest"):
            return function(*args, **kwargs)

    return precise


def unit(rows: Float[np.ndarray | Array, "*rows dims"]) -> Any:
    """Scale each row to length one. Zero rows stay zero, with a finite gradient, so padding passes through.

    NumPy rows stay on the host, where their number can vary without compilation.
    """
    xp: Any = rows.__array_namespace__()
    squares = xp.sum(xp.square(rows), axis=-1, keepdims=True)
    return rows / xp.sqrt(xp.where(squares > 0, squares, 1))


@jax.jit
def polar(matrix: Float[Array, "*batch m n"]) -> Float[Array, "*batch m n"]:
    """The nearest matrix with orthonormal rows or columns."""

    def by(algorithm: SvdAlgorithm) -> Array:
        left, _, right = svd(matrix, full_matrices=False, algorithm=algorithm)
        return jnp.matmul(left, right, precision="highest")

    # LAPACK's quick method can fail to converge when singular values cluster, as a near-rotation's do.
    quick = by(SvdAlgorithm.DEFAULT)
    return jax.lax.cond(jnp.isfinite(quick).all(), lambda: quick, lambda: by(SvdAlgorithm.QR))


def descending_eigh(matrix: Float[Array, "*batch n n"]) -> tuple[Float[Array, "*batch n"], Float[Array, "*batch n n"]]:
    """Eigenvalues and eigenvectors (in columns) of a symmetric matrix, largest first."""
    values, vectors = jnp.linalg.eigh(matrix)
    return values[..., ::-1], vectors[..., ::-1]


def orthogonalise(matrix: Float[Array, "*batch m n"], steps: int | Array = 30) -> Float[Array, "*batch m n"]:
    """Move towards `polar` by Newton-Schulz steps: products only, so it batches well on a GPU.

    Each step lifts small singular values by half. Thirty reach one from 1e-4 of the Frobenius norm.
    """

    def lift(_: Array, x: Array) -> Array:
        return 1.5 * x - 0.5 * jnp.matmul(jnp.matmul(x, x.mT, precision="highest"), x, precision="highest")

    return jax.lax.fori_loop(0, steps, lift, unit(matrix.reshape(*matrix.shape[:-2], -1)).reshape(matrix.shape))
