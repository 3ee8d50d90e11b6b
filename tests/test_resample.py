import jax
import numpy as np
import pytest

from platojax import resample


def test_shifted_products_are_those_of_rolled_series():
    a, b = np.random.default_rng(0).normal(size=(2, 7, 2))
    rolled = np.array([np.sum(a * np.roll(b, shift, axis=0), axis=0) for shift in range(7)])
    np.testing.assert_allclose(resample.shifted_products(a, b), rolled)


def test_permuted_products_have_the_known_variance():
    a, b = np.random.default_rng(0).normal(size=(2, 30, 1))
    a, b = a - a.mean(), b - b.mean()
    drawn = resample.permuted_products(np.random.default_rng(1), a, b, 5000)
    assert drawn.var() == pytest.approx(np.sum(a**2) * np.sum(b**2) / 29, rel=0.06)


def test_few_signs_are_enumerated():
    signs = resample.sign_flips(np.random.default_rng(0), 3, 999)
    assert len({tuple(row) for row in signs} - {(1, 1, 1)}) == len(signs) == 7


def test_p_values_count_each_draws_maximum_and_ties():
    null = np.array([[0.0, 2.0], [1.0, 0.0], [0.5, 0.5]])
    assert resample.corrected_p(np.array([1.0, 3.0]), null).tolist() == [0.75, 0.25]


def test_the_key_determines_the_draws():
    first, again, other = (resample.generator(jax.random.key(seed)).random() for seed in (0, 0, 1))
    assert first == again != other
