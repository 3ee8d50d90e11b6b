"""Entropic Gromov-Wasserstein matching. It sees the test stimuli of both subjects, though not which is which."""

import jax
from jaxtyping import Array, Float
from ott.geometry.geometry import Geometry
from ott.problems.quadratic.quadratic_problem import QuadraticProblem
from ott.solvers.linear.sinkhorn import Sinkhorn
from ott.solvers.quadratic.gromov_wasserstein import GromovWasserstein

from platojax.linalg import unit


@jax.jit
def coupling(source: Float[Array, "n _"], target: Float[Array, "m _"], epsilon: float) -> Float[Array, "n m"]:
    """The plan that best preserves cosine distances, which are scaled to variance one so that `epsilon` has no unit."""
    distances = (1 - unit(rows) @ unit(rows).T for rows in (source, target))
    first, second = (Geometry((each - each.min()) / each.std()) for each in distances)
    problem = QuadraticProblem(first, second)
    return GromovWasserstein(Sinkhorn(max_iterations=50), epsilon=epsilon, max_iterations=30)(problem).matrix
