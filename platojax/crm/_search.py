"""CRM with one confound, in whitened coordinates: maximise u'Av over unit u and v with u'Bv = t.

The optimum equals the minimum over l of the convex function s(l) - l t, where s(l) is the largest singular value of
A + lB. Its slope is the constraint's error, and each of its values bounds the optimum from above.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from platojax.linalg import unit

type Scalar = Float[Array, ""]
type Matrix = Float[Array, "p q"]

_MOST_STEPS = 100
_FARTHEST = 1e8  # a multiplier past this, for matrices of norm one, means that the target is out of reach


class Pair(NamedTuple):
    """Unit weights, their multiplier for each confound, and an upper bound on the optimum."""

    u: Float[Array, " p"]
    v: Float[Array, " q"]
    multiplier: Float[Array, "*confounds"]
    bound: Scalar
    steps: Int[Array, ""]


class _Point(NamedTuple):
    multiplier: Scalar
    value: Scalar
    slope: Scalar
    v: Float[Array, " q"]


class _Bracket(NamedTuple):
    low: _Point
    high: _Point
    trial: Scalar
    newton_slope: Scalar  # the slope that a Newton step started from; infinite after any other step
    steps: Int[Array, ""]
    done: Bool[Array, ""]


def precision(like: Array) -> float:
    """The relative size below which a quantity counts as zero: 4e-11 in float64."""
    return float(jnp.finfo(like.dtype).eps) ** (2 / 3)


def gram_terms(a: Matrix, b: Matrix) -> Float[Array, "3 q q"]:
    """The coefficients of (A + lB)'(A + lB) as a polynomial in l."""
    mixed = a.T @ b
    return jnp.stack([a.T @ a, mixed + mixed.T, b.T @ b])


def gram_at(terms: Float[Array, "3 q q"], multiplier: Scalar) -> Float[Array, "q q"]:
    return terms[0] + multiplier * (terms[1] + multiplier * terms[2])


def blend(
    b: Matrix, target: Scalar, us: Float[Array, "2 p"], vs: Float[Array, "2 q"]
) -> tuple[Float[Array, " p"], Float[Array, " q"]]:
    """Meet the constraint between two pairs that miss it on opposite sides. This is what resolves ties."""
    signs = jnp.array([1, jnp.where(us[0] @ us[1] + vs[0] @ vs[1] < 0, -1, 1)], b.dtype)[:, None]
    us, vs = us * signs, vs * signs
    forms = jnp.stack([us @ b @ vs.T, us @ us.T, vs @ vs.T])

    def halve(step: Array, share: Scalar) -> Scalar:
        trial = share + 0.5 ** (step + 1).astype(b.dtype)
        mix = jnp.stack([1 - trial, trial])
        confound, uu, vv = jnp.sum(forms * jnp.outer(mix, mix)[None], axis=(1, 2))
        return jnp.where((confound < target * jnp.sqrt(uu * vv)) == (forms[0, 0, 0] < target), trial, share)

    share = jax.lax.fori_loop(0, jnp.finfo(b.dtype).nmant, halve, jnp.zeros((), b.dtype))
    mix = jnp.stack([1 - share, share])
    return unit(mix @ us), unit(mix @ vs)


def _evaluate(terms: Float[Array, "3 q q"], target: Scalar, multiplier: Scalar) -> tuple[_Point, Scalar]:
    """The dual at one multiplier, and where its minimum should be by Halley's method on the top eigenvalue."""
    values, vectors = jnp.linalg.eigh(gram_at(terms, multiplier), symmetrize_input=False)
    top, v = values[-1], vectors[:, -1]
    change = terms[1] + 2 * multiplier * terms[2]
    coupling, bent = (change @ v) @ vectors, terms[2] @ v
    spacing = jnp.maximum(top - values, precision(top)).at[-1].set(jnp.inf)
    rate, turn = coupling[-1], vectors @ (coupling / spacing)  # the derivatives of the eigenvalue and its vector
    second = v @ bent + jnp.sum(coupling**2 / spacing)
    third = turn @ (change @ turn - rate * turn + 2 * bent)

    def step(curvature: Scalar) -> Scalar:
        """To where the square root of a parabola has the target's slope."""
        floor = jnp.maximum(top - rate**2 / (4 * curvature), 0)
        return target * jnp.sqrt(floor / (curvature * (curvature - target**2))) - rate / (2 * curvature)

    move = step(jnp.clip(second + 1.5 * third * step(second), second / 2, 2 * second))
    singular = jnp.sqrt(top)
    here = _Point(multiplier, singular - multiplier * target, rate / (2 * singular) - target, v)
    # A last, tiny move is followed to first order, which saves a decomposition.
    arrived = move**2 * (1 + jnp.linalg.norm(turn)) < precision(top) * jnp.minimum(spacing.min(), top)
    there = _Point(multiplier + move, here.value, jnp.zeros_like(move), unit(v + move * turn))
    return jax.tree.map(partial(jnp.where, arrived), there, here), there.multiplier


def _minimise(terms: Float[Array, "3 q q"], target: Scalar) -> _Bracket:
    """Newton steps while they make progress; else the tangents' crossing, which is fast at a kink."""

    def step(state: _Bracket) -> _Bracket:
        here, newton = _evaluate(terms, target, state.trial)
        low = jax.tree.map(lambda new, old: jnp.where(here.slope <= 0, new, old), here, state.low)
        high = jax.tree.map(lambda new, old: jnp.where(here.slope > 0, new, old), here, state.high)
        width = high.multiplier - low.multiplier
        rise = (low.value - high.value + high.slope * width) / (high.slope - low.slope)
        closed = jnp.isfinite(width)
        stride = jnp.abs(here.multiplier) + 0.25
        safe = jnp.where(closed, low.multiplier + rise, here.multiplier - jnp.sign(here.slope) * stride)
        trusted = (
            (low.multiplier < newton)
            & (newton < high.multiplier)
            & (jnp.abs(newton - here.multiplier) < 10 * stride)
            & (jnp.abs(here.slope) < 0.5 * state.newton_slope)
        )
        gap = jnp.minimum(low.value, high.value) - (low.value + low.slope * rise)
        pinched = closed & ~(gap > 8 * jnp.finfo(gap.dtype).eps * stride)
        done = pinched | ~(jnp.abs(here.slope) > precision(gap)) | (stride > _FARTHEST)
        newton_slope = jnp.where(trusted, jnp.abs(here.slope), jnp.inf)
        return _Bracket(low, high, jnp.where(trusted, newton, safe), newton_slope, state.steps + 1, done)

    far = jnp.full((), jnp.inf, terms.dtype)
    low, high = (_Point(side, far, side, jnp.zeros_like(terms[0, 0])) for side in (-far, far))
    first = _Bracket(low, high, jnp.zeros_like(far), far, jnp.int32(0), jnp.bool_(False))
    return jax.lax.while_loop(lambda state: ~state.done & (state.steps < _MOST_STEPS), step, first)


def _search(a: Matrix, b: Matrix, target: Scalar) -> Pair:
    found = _minimise(gram_terms(a, b), target)
    ends = jax.tree.map(lambda *both: jnp.stack(both), found.low, found.high)
    seen = jnp.isfinite(ends.multiplier)
    us = unit(ends.v @ a.T + jnp.where(seen, ends.multiplier, 0)[:, None] * (ends.v @ b.T))
    nearer = jnp.argmin(jnp.abs(ends.slope))
    missed = seen.all() & (jnp.abs(ends.slope[nearer]) > precision(a))
    u, v = jax.lax.cond(missed, lambda: blend(b, target, us, ends.v), lambda: (us[nearer], ends.v[nearer]))
    lowest = jnp.where(missed, jnp.argmin(ends.value), nearer)
    return Pair(u, v, ends.multiplier[lowest], ends.value[lowest], found.steps)


def scrambled(shape: tuple[int, ...], like: Array) -> Float[Array, "rows columns"]:
    """A fixed matrix with no structure, for where any generic direction will do."""
    index = jnp.arange(1, shape[0] * shape[1] + 1, dtype=jnp.uint32).reshape(shape) * jnp.uint32(2654435761)
    return ((index ^ (index >> 15)) * jnp.uint32(2246822519)).astype(like.dtype) / 2.0**31 - 1


def best_pair(a: Matrix, b: Matrix, target: Scalar, px: Float[Array, "p p"], py: Float[Array, "q q"]) -> Pair:
    """The global optimum, for A and B of norm at most one that lie within the projectors `px` and `py`."""
    if a.shape[0] < a.shape[1]:
        turned = best_pair(a.T, b.T, target, py, px)
        return turned._replace(u=turned.v, v=turned.u)
    size_b = jnp.linalg.norm(b)
    size_b = jnp.where(size_b > precision(b), size_b, jnp.inf)
    b, target = b / size_b, target / size_b
    # A's part along B is constant on the feasible set. Without it s(l) stays clear of zero, so squaring is safe.
    along = jnp.vdot(a, b)
    rest = a - along * b
    size_a = jnp.linalg.norm(rest)

    def anything() -> Matrix:
        """Every feasible pair scores the same. With one dimension a side, only +B and -B are left to try."""
        generic = px @ scrambled(a.shape, a) @ py
        across = generic - jnp.vdot(generic, b) * b
        return jnp.where(jnp.linalg.norm(across) > precision(a), across, b * jnp.where(target < 0, -1, 1))

    rest = jax.lax.cond(size_a > precision(a), lambda: rest, anything)
    best = _search(unit(rest.ravel()).reshape(a.shape), b, target)
    multiplier = (best.multiplier * size_a - along) / size_b
    return best._replace(multiplier=multiplier, bound=best.bound * size_a + along * target)
