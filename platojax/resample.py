"""Null distributions by resampling, and p-values corrected across tests.

This runs on the host: blocks come in many lengths, and compiling for each would cost more than the work.
"""

from itertools import product

import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray
from scipy import fft

type Series = Float[np.ndarray, "rows series"]


def generator(key: PRNGKeyArray) -> np.random.Generator:
    """A NumPy generator that the key determines."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def shifted_products(a: Series, b: Series) -> Series:
    """Inner products of the columns of `a` with those of `b`. Row i has `b` shifted circularly by i rows."""
    return fft.irfft(fft.rfft(a, axis=0) * fft.rfft(b, axis=0).conj(), len(a), axis=0)


def permuted_products(rng: np.random.Generator, a: Series, b: Series, draws: int) -> Float[np.ndarray, "draws series"]:
    """Inner products after random permutations, for rows that are exchangeable."""
    return np.stack([np.vecdot(a, b[rng.permutation(len(b))], axis=0) for _ in range(draws)])


def sign_flips(rng: np.random.Generator, count: int, draws: int) -> Float[np.ndarray, "flips count"]:
    """Random signs; or, if there are no more than `draws`, every pattern but the observed one, for an exact test."""
    if count < 32 and 2**count - 1 <= draws:
        return np.array(list(product((1.0, -1.0), repeat=count))[1:])
    return rng.choice([1.0, -1.0], (draws, count))


def corrected_p(
    observed: Float[np.ndarray, " tests"], null: Float[np.ndarray, "draws tests"]
) -> Float[np.ndarray, " tests"]:
    """One-sided p-values against each draw's largest statistic, which holds the family-wise error rate."""
    as_large = null.max(axis=1, keepdims=True) >= observed - 1e-9 * (1 + np.abs(observed))
    return (1 + as_large.sum(axis=0)) / (1 + len(null))
