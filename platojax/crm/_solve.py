"""The exact CRM solver."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float, Int

from platojax.crm._columns import leading_sign
from platojax.crm._gradient import Unknowns, tangents
from platojax.crm._problem import Problem, Ridge, Status, Values, checked, pose, raise_for, whiten
from platojax.crm._search import best_pair, precision
from platojax.crm._several import good_pair
from platojax.crm._text import table
from platojax.errors import InputError
from platojax.linalg import unit

type Evidence = tuple[Float[Array, " k"], Int[Array, " k"], Int[Array, " k"]]  # gap, steps, status

_SMALL = 32 * 32  # up to this size, handing work to other threads costs more than the work


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Solution:
    """CRM components, best first. A leading axis of confounds is there only if `dxy` had one.

    Attributes:
        wx, wy: weights, with w'(C + ridge I)w = 1.
        loadings_x, loadings_y: the correlation of each column with its view's components.
        correlation_matrix: wx' Cxy wy. Its diagonal is `correlation`.
        confound_matrix: wx' Dxy wy. Its diagonal is `constraint`.
        multiplier: the paper's λ3.
        gap: the dual bound less the correlation. No feasible weights beat a component by more, given the earlier ones.
        steps: how many decompositions the search took.
        status: a `Status` for each component.
    """

    wx: Float[Values, "p k"]
    wy: Float[Values, "q k"]
    loadings_x: Float[Values, "p k"]
    loadings_y: Float[Values, "q k"]
    correlation_matrix: Float[Values, "k k"]
    confound_matrix: Float[Values, "*confounds k k"]
    multiplier: Float[Values, "*confounds k"]
    gap: Float[Values, " k"]
    steps: Int[Values, " k"]
    status: Int[Values, " k"]

    @property
    def correlation(self) -> Float[Values, " k"]:
        return self.correlation_matrix.diagonal(axis1=-2, axis2=-1)

    @property
    def constraint(self) -> Float[Values, "*confounds k"]:
        return self.confound_matrix.diagonal(axis1=-2, axis2=-1)

    def __repr__(self) -> str:
        if isinstance(self.gap, jax.core.Tracer) or np.ndim(self.gap) != 1:
            return f"Solution(wx={np.shape(self.wx)}, wy={np.shape(self.wy)})"
        columns = {"correlation": self.correlation, "constraint": self.constraint.T, "λ3": self.multiplier.T}
        shown = {name: values.tolist() for name, values in (columns | {"gap": self.gap}).items()}
        names = [Status(code).name for code in self.status.tolist()]
        note = "\nA correlation above 1: cxy does not come from the rows of cxx and cyy, or not on their scale."
        rows = table({"component": range(1, len(names) + 1), **shown, "status": names})
        return rows + note * bool((self.correlation > 1.001).any())


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _components(problem: Problem, count: int) -> tuple[Unknowns, Evidence]:
    """Each component is the optimum among the weights whose scores are uncorrelated with the earlier ones."""
    white = whiten(problem)
    forms = jnp.concatenate([white.a[None], white.bs])
    sizes = jnp.linalg.norm(forms, axis=(1, 2))
    sizes = jnp.where(sizes > 0, sizes, 1)
    targets = problem.target / sizes[1:]
    several = len(targets) > 1

    def component(left: tuple[Array, Array, Array], _: None) -> tuple[tuple[Array, Array, Array], tuple]:
        forms, px, py = left
        a, bs = forms[0], forms[1:]
        pair = good_pair(a, bs, targets, px, py) if several else best_pair(a, bs[0], targets[0], px, py)
        values = forms @ pair.v @ pair.u
        met = (jnp.abs(values[1:] - targets) < 25 * precision(a)).all() & (pair.u @ pair.u > 0.5)
        status = jnp.where(met, Status.OK, Status.NONE_FOUND if several else Status.INFEASIBLE)
        status = jnp.where(jnp.minimum(jnp.trace(px), jnp.trace(py)) < 0.5, Status.EXHAUSTED, status)
        wx, wy = white.to_x @ pair.u, white.to_y @ pair.v
        gap = jnp.maximum(pair.bound - values[0], 0) * sizes[0]
        found = (wx, wy, pair.multiplier * sizes[0] / sizes[1:], gap, pair.steps, jnp.maximum(status, white.status))
        used_x, used_y = unit(wx @ problem.cxx @ white.to_x @ px), unit(wy @ problem.cyy @ white.to_y @ py)
        forms -= used_x[None, :, None] * (used_x @ forms)[:, None]
        forms -= (forms @ used_y)[:, :, None] * used_y[None, None]
        return (forms, px - jnp.outer(used_x, used_x), py - jnp.outer(used_y, used_y)), (values[0], found)

    px, py = (jnp.diag(to.any(axis=0).astype(forms.dtype)) for to in (white.to_x, white.to_y))
    _, (values, found) = jax.lax.scan(component, (forms / sizes[:, None, None], px, py), length=count)
    if several:  # a local search can find its better components late
        order = jnp.lexsort((-values, found[-1]))
        found = tuple(part[order] for part in found)
    wx, wy, multipliers, gap, steps, status = found
    return (wx.T, wy.T, multipliers), (gap, steps, status)


@_components.defjvp
def _components_jvp(count: int, primals: tuple[Problem], changes: tuple[Problem]) -> tuple[tuple, tuple]:
    unknowns, evidence = _components(*primals, count)
    fixed = np.zeros(count, jax.dtypes.float0)
    return (unknowns, evidence), (tangents(*primals, *changes, unknowns), (jnp.zeros_like(evidence[0]), fixed, fixed))


def _loadings(covariance: Float[Array, "p p"], weights: Float[Array, "p k"]) -> Float[Array, "p k"]:
    spread = covariance @ weights
    variances = jnp.outer(jnp.diag(covariance), jnp.sum(weights * spread, axis=0))
    return spread * jax.lax.rsqrt(jnp.where(variances > 0, variances, jnp.inf))


def describe(problem: Problem, unknowns: Unknowns, evidence: Evidence, stacked: bool) -> Solution:
    """The full result for some weights, signed so that each component's largest loading on x is positive."""
    wx, wy, multipliers = unknowns
    on_x, on_y = _loadings(problem.cxx, wx), _loadings(problem.cyy, wy)
    sign = leading_sign(on_x).astype(wx.dtype)[None]
    wx, wy, which = wx * sign, wy * sign, slice(None) if stacked else 0
    matrices = wx.T @ problem.cxy @ wy, (wx.T @ (problem.dxy @ wy))[which]
    return Solution(wx, wy, on_x * sign, on_y * sign, *matrices, multipliers.T[which], *evidence)


@partial(jax.jit, static_argnames="components")
def solve_kernel(
    cxx: Float[ArrayLike, "p p"],
    cyy: Float[ArrayLike, "q q"],
    cxy: Float[ArrayLike, "p q"],
    dxy: Float[ArrayLike, "*confounds p q"],
    *,
    components: int = 1,
    target: Float[ArrayLike, "*#confounds"] = 0.0,
    ridge: Ridge = 0.0,
) -> Solution:
    """`solve` as a pure function, for `jit`, `vmap` and `grad`. It works in its inputs' precision and never raises.

    Weights, correlations and multipliers are differentiable wherever the optimum is unique.
    """
    problem = pose((cxx, cyy, cxy, dxy), target, ridge)
    with jax.default_matmul_precision("highest"):
        return describe(problem, *_components(problem, components), stacked=jnp.ndim(dxy) == 3)


@cache
def _packed(shape: tuple[int, ...], components: int) -> Callable[[np.ndarray], Solution]:
    """The kernel with one buffer in and one out. At ten columns, passing sixteen arrays costs as much as solving."""
    p, q = shape[-2:]
    shapes = [(p, p), (q, q), (p, q), shape, shape[:-2], (2,)]
    ends = np.cumsum([math.prod(each) for each in shapes])

    def unpacked(flat: Array) -> Solution:
        *matrices, target, ridge = map(jnp.reshape, jnp.split(flat, ends[:-1]), shapes, strict=True)
        return solve_kernel(*matrices, components=components, target=target, ridge=ridge)

    def solved(flat: Array) -> Array:
        return ravel_pytree(unpacked(flat[:-1]))[0]

    def in_a_loop(flat: Array) -> Array:
        """XLA runs many tiny operations sooner as a loop's body. The last input is the number of turns: one."""
        blank = jnp.zeros(sum(leaf.size for leaf in leaves))
        return jax.lax.fori_loop(0, flat[-1].astype(int), lambda turn, _: solved(flat + turn), blank)

    leaves = jax.tree.leaves(jax.eval_shape(unpacked, np.zeros(ends[-1])))
    one_thread = {"xla_cpu_multi_thread_eigen": False}
    kernel = jax.jit(in_a_loop, compiler_options=one_thread) if p * q <= _SMALL else jax.jit(solved)
    places = [
        (end - leaf.size, end, leaf) for leaf, end in zip(leaves, accumulate(a.size for a in leaves), strict=True)
    ]

    def run(flat: np.ndarray) -> Solution:
        found = np.asarray(kernel(flat))
        return Solution(
            *(found[start:end].reshape(leaf.shape).astype(leaf.dtype, copy=False) for start, end, leaf in places)
        )

    return run


def attempt(matrices: Sequence[np.ndarray], components: int, target: ArrayLike, ridge: Ridge) -> Solution:
    """The kernel in float64, from NumPy to NumPy, on matrices whose shapes are known to agree."""
    shape = matrices[3].shape
    with jax.enable_x64(True):
        flat = np.concatenate([*matrices, np.full(shape[:-2], target), np.full(2, ridge), 1], axis=None)
        return _packed(shape, components)(flat)


def solve(
    cxx: Float[ArrayLike, "p p"],
    cyy: Float[ArrayLike, "q q"],
    cxy: Float[ArrayLike, "p q"],
    dxy: Float[ArrayLike, "*confounds p q"],
    *,
    components: int = 1,
    target: Float[ArrayLike, "*#confounds"] = 0.0,
    ridge: Ridge = 0.0,
) -> Solution:
    """Canonical representational mapping (Schottdorf and Michelmann, 2025), solved in float64.

        maximise wx' Cxy wy  subject to  wx' Dxy wy = target  and  w'(C + ridge I)w = 1 in each view

    With one confound the optimum is global. With several it is the best found, and `gap` says how much better any
    other could be. The weights of a singular view stay within its range. `dxy` = 0 gives CCA; unlike in the authors'
    solvers, a small `dxy` does not.

    Args:
        cxx, cyy, cxy: the covariances of the two views, and between them.
        dxy: the confound's cross-covariance, or a stack of them.
        components: how many. Each meets the constraint, and is uncorrelated with the others within each view.
        target: the value to hold each confound at.
        ridge: added to the diagonals of `cxx` and `cyy`; one number, or one for each.

    Returns:
        A `Solution` of NumPy arrays, which stay float64 whatever JAX's settings.

    Raises:
        InputError: if the matrices are malformed, or no weights meet the constraint.

    Example:
        >>> best = solve(np.eye(3), np.eye(3), np.diag([0.9, 0.5, 0.1]), np.diag([0.8, -0.4, 0.0]))
        >>> best.correlation.round(5), best.multiplier.round(5)
        (array([0.63333]), array([-0.33333]))
    """
    matrices = checked(cxx, cyy, cxy, dxy, ridge)
    if not 1 <= components <= min(matrices[2].shape):
        raise InputError(f"components must be from 1 to {min(matrices[2].shape)}, the narrower view; not {components}.")
    if np.asarray(target).shape not in ((), matrices[3].shape[:-2]):
        raise InputError(f"target must be one number, or one for each confound; its shape is {np.shape(target)}.")
    best = attempt(matrices, components, target, ridge)
    raise_for(best.status)
    return best
