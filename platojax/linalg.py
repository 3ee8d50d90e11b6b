"""Small dense linear algebra shared by the encoder, the aligners and CRM. All of it runs under `jit` and `vmap`."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


def unit(rows: Float[ArrayLike, "*rows dims"]) -> Float[Array, "*rows dims"]:
    """Scale each row to length one. Zero rows stay zero, with a finite gradient, so padding passes through."""
    squares = jnp.sum(jnp.square(rows), axis=-1, keepdims=True)
    return rows / jnp.sqrt(jnp.where(squares > 0, squares, 1))


def polar(matrix: Float[Array, "*batch m n"]) -> Float[Array, "*batch m n"]:
    """The nearest matrix with orthonormal rows or columns."""
    left, _, right = jnp.linalg.svd(matrix, full_matrices=False)
    return left @ right


def descending_eigh(matrix: Float[Array, "*batch n n"]) -> tuple[Float[Array, "*batch n"], Float[Array, "*batch n n"]]:
    """Eigenvalues and eigenvectors (in columns) of a symmetric matrix, largest first."""
    values, vectors = jnp.linalg.eigh(matrix)
    return values[..., ::-1], vectors[..., ::-1]
