import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, optimize

from experiments.crm.simulations import linear_maps
from platojax import crm
from platojax.errors import InputError

P, Q = 5, 3


def problem(seed=0, p=P, q=Q):
    return [matrix / 200 for matrix in linear_maps(np.random.default_rng(seed), 2.0, p, q, rows=200)]


def whitened(cxx, cyy, *forms):
    left, right = (linalg.inv(linalg.sqrtm(c)) for c in (cxx, cyy))
    return [left @ form @ right for form in forms]


def primal_optimum(cxx, cyy, cxy, dxy, target=0.0):
    """The best of several SLSQP runs on the problem as the paper states it."""
    p, rng = len(cxx), np.random.default_rng(0)

    def constraints(w):
        return np.hstack([w[:p] @ cxx @ w[:p] - 1, w[p:] @ cyy @ w[p:] - 1, w[:p] @ dxy @ w[p:] - target])

    options = {"constraints": {"type": "eq", "fun": constraints}, "method": "SLSQP", "tol": 1e-12}
    runs = [optimize.minimize(lambda w: -w[:p] @ cxy @ w[p:], w, **options) for w in rng.normal(size=(8, p + len(cyy)))]
    return max(-run.fun for run in runs if run.success)


@pytest.mark.parametrize(("p", "q", "target"), [(P, Q, 0.0), (P, Q, 0.2), (P, Q, -0.3), (1, 3, 0.05), (3, 1, 0.0)])
def test_matches_a_general_optimiser(p, q, target):
    matrices = problem(1, p, q)
    best = crm.solve(*matrices, target=target)
    assert best.correlation[0] == pytest.approx(primal_optimum(*matrices, target), abs=1e-7)
    assert best.constraint[0] == pytest.approx(target, abs=1e-9)
    assert best.gap[0] < 1e-9
    assert (best.wx.shape, best.wy.shape, best.wx.dtype) == ((p, 1), (q, 1), np.float64)


def test_the_known_tie():
    best = crm.solve(np.eye(3), np.eye(3), np.diag([0.9, 0.5, 0.1]), np.diag([0.8, -0.4, 0.0]))
    np.testing.assert_allclose(
        [best.correlation[0], best.multiplier[0], best.constraint[0]], [19 / 30, -1 / 3, 0], atol=1e-9
    )


small = st.lists(st.integers(-2, 2), min_size=3, max_size=3)


@given(small, small, st.integers(0, 99), st.sampled_from([0, 1e-12, 1e-9, 1e-6, 1e-3]), st.sampled_from([0, 0.5, -0.9]))
def test_ties_and_near_ties_meet_the_constraint_and_the_dual_bound(on_a, on_b, seed, jitter, share):
    rng = np.random.default_rng(seed)
    left, right = linalg.orth(rng.normal(size=(P, Q))), linalg.orth(rng.normal(size=(Q, Q)))
    a, b = (left @ np.diag(values) @ right / 2 + jitter * rng.normal(size=(P, Q)) for values in (on_a, on_b))
    size = linalg.norm(b, 2)
    best = crm.solve(np.eye(P), np.eye(Q), a, b, target=share * size)
    assert abs(best.constraint[0] - share * size) <= 1e-8 * size
    np.testing.assert_allclose([linalg.norm(best.wx), linalg.norm(best.wy)], 1)
    bound = linalg.norm(a + best.multiplier[0] * b, 2) - best.multiplier[0] * share * size
    assert best.correlation[0] == pytest.approx(bound, abs=1e-8)


@pytest.mark.parametrize("factor", [1e-6, 1e6, -1])
def test_the_confounds_scale_changes_nothing(factor):
    *rest, dxy = problem()
    np.testing.assert_allclose(crm.solve(*rest, factor * dxy).wx, crm.solve(*rest, dxy).wx, atol=1e-9)


def test_no_confound_is_cca():
    cxx, cyy, cxy, dxy = problem()
    expected = linalg.svdvals(*whitened(cxx, cyy, cxy))
    np.testing.assert_allclose(crm.solve(cxx, cyy, cxy, 0 * dxy, components=Q).correlation, expected)


@pytest.mark.parametrize(
    ("name", "width", "expected"),
    [("iris", 2, [0.9409689970, 0.1239368812]), ("linnerud", 3, [0.7956081544, 0.2005560411, 0.0725702862])],
)
def test_classic_answers(shared, name, width, expected):
    joint = np.cov(
        np.loadtxt(shared / f"data/cca-classic/{name}.csv", delimiter=",", skiprows=1, usecols=range(2 * width)).T
    )
    x, y = slice(width), slice(width, None)
    best = crm.solve(joint[x, x], joint[y, y], joint[x, y], np.zeros((width, width)), components=width)
    np.testing.assert_allclose(best.correlation, expected, atol=1e-9)


@pytest.mark.parametrize("ridge", [0.0, (0.5, 2.0)])
def test_components_are_uncorrelated_constrained_and_ordered(ridge):
    cxx, cyy, cxy, dxy = problem()
    best = crm.solve(cxx, cyy, cxy, dxy, components=Q, ridge=ridge)
    for weights, covariance, added in zip((best.wx, best.wy), (cxx, cyy), np.broadcast_to(ridge, 2), strict=True):
        expected = np.diag(1 - added * np.sum(weights**2, axis=0))
        np.testing.assert_allclose(weights.T @ covariance @ weights, expected, atol=1e-9)
    np.testing.assert_allclose(best.constraint, 0, atol=1e-9)
    np.testing.assert_allclose(best.confound_matrix, best.wx.T @ dxy @ best.wy, atol=1e-12)
    assert (np.diff(best.correlation) <= 0).all()
    assert (best.loadings_x.max(axis=0) > -best.loadings_x.min(axis=0)).all()


def test_duplicate_constant_and_tiny_columns_change_nothing():
    cxx, cyy, cxy, dxy = problem(p=3)
    spread = np.column_stack([np.diag([1, 1e-13, 1e6]), [2, 0, 0], np.zeros(3)])
    best = crm.solve(spread.T @ cxx @ spread, cyy, spread.T @ cxy, spread.T @ dxy)
    assert best.correlation[0] == pytest.approx(crm.solve(cxx, cyy, cxy, dxy).correlation[0])


def test_a_correlation_that_is_all_confound_leaves_zero():
    cxx, cyy, cxy, _ = problem()
    best = crm.solve(cxx, cyy, cxy, 3 * cxy, components=Q)
    np.testing.assert_allclose([best.correlation, best.constraint], 0, atol=1e-9)


def test_several_confounds():
    cxx, cyy, cxy, first = problem()
    dxy = np.stack([first, 1e-4 * problem(1)[3]])
    best = crm.solve(cxx, cyy, cxy, dxy)
    np.testing.assert_allclose(best.constraint / [[1], [1e-4]], 0, atol=1e-9)
    assert best.correlation[0] == pytest.approx(primal_optimum(cxx, cyy, cxy, dxy / [[[1]], [[1e-4]]]), abs=1e-6)
    assert best.gap[0] < 1e-6
    repeated = crm.solve(cxx, cyy, cxy, np.stack([first, 2 * first]))
    assert repeated.correlation[0] == pytest.approx(crm.solve(cxx, cyy, cxy, first).correlation[0], abs=1e-6)
    # In two dimensions a side, no u and v are both orthogonal and parallel, though the dual is finite.
    live_x, live_y = np.diag([1.0, 1, 0, 0, 0]), np.diag([1.0, 1, 0])
    with pytest.raises(InputError, match="no feasible point was found"):
        crm.solve(live_x, live_y, cxy, np.stack([np.eye(P, Q), np.eye(P, Q, 1) - np.eye(P, Q, -1)]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"target": 5.0}, "infeasible"),
        ({"cxx": np.diag([1.0, 0, 0, 0, 0]), "cyy": np.diag([1.0, 0, 0])}, "infeasible"),
        ({"dxy": np.zeros((P, Q)), "target": 0.1}, "infeasible"),
        ({"cyy": np.diag([1.0, 1, 0]), "components": Q}, "component 3.*no dimension left"),
        ({"cxx": -np.eye(P)}, "negative eigenvalue"),
        ({"cxy": np.full((P, Q), np.nan)}, "NaN"),
        ({"dxy": np.zeros((Q, P))}, r"dxy \(3, 5\)"),
        ({"components": 4}, "from 1 to 3"),
        ({"ridge": -1}, "ridge"),
    ],
)
def test_bad_problems_name_the_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        crm.solve(**dict(zip(("cxx", "cyy", "cxy", "dxy"), problem(), strict=True)) | change)


def test_the_kernel_runs_under_vmap_in_float32_and_returns_a_status():
    batch = [np.stack(parts) for parts in zip(problem(0), problem(1), problem(2), strict=True)]
    found = jax.vmap(lambda *m: crm.solve_kernel(*m[:4], target=m[4]))(*batch, jnp.array([0, 0, 9.0]))
    assert found.status[:, 0].tolist() == [crm.Status.OK, crm.Status.OK, crm.Status.INFEASIBLE]
    assert found.correlation[1, 0] == pytest.approx(crm.solve(*problem(1)).correlation[0], abs=1e-4)
    assert not jax.config.jax_enable_x64


def test_the_other_kernels_run_under_vmap():
    def optima(*matrices):
        curves, _, _ = crm.sweep_kernel(*matrices, jnp.linspace(-1, 1, 3))
        sparse = crm.sparse_kernel(*matrices, nonzero=(P, Q))
        return curves[1, 0], crm.branch_roots_kernel(*matrices).correlation[0], sparse.correlation[0]

    problems = problem(0), problem(1)
    found = jax.jit(jax.vmap(optima))(*map(np.stack, zip(*problems, strict=True)))
    for (cxx, cyy, cxy, dxy), (plain, root, sparse) in zip(problems, np.transpose(found), strict=True):
        assert plain == pytest.approx(linalg.norm(*whitened(cxx, cyy, cxy), 2), abs=1e-3)
        assert [root, sparse] == pytest.approx([crm.solve(cxx, cyy, cxy, dxy).correlation[0]] * 2, abs=1e-3)


def test_gradients_match_finite_differences():
    start, direction = [np.eye(P), *problem()[1:]], problem(1)

    def summary(solve, step):
        moved = (matrix + step * change for matrix, change in zip(start, direction, strict=True))
        best = solve(*moved, components=Q, target=0.05 + step, ridge=0.3 + step)
        return best.correlation.sum() + (best.wx**3).sum()

    with jax.enable_x64(True):
        gradient = float(jax.jit(jax.grad(lambda step: summary(crm.solve_kernel, step)))(0.0))
    assert gradient == pytest.approx((summary(crm.solve, 1e-5) - summary(crm.solve, -1e-5)) / 2e-5, rel=1e-4)


def test_the_sweep_follows_the_papers_eigenproblem_and_finds_the_optimum():
    cxx, cyy, cxy, dxy = problem(p=Q, q=P)
    swept = crm.sweep(cxx, cyy, cxy, dxy, 4001)
    a, b = whitened(cxx, cyy, cxy, dxy)
    left, _, right = np.linalg.svd(a + swept.grid[:, None, None] * b, full_matrices=False)
    for curve, form in ((swept.correlation, a), (swept.constraint, b)):
        np.testing.assert_allclose(curve, np.einsum("gpk,pq,gkq->gk", left, form, right), atol=1e-7)
    roots = swept.roots
    assert len(roots.branch) == np.diff(swept.constraint > 0, axis=0).sum()
    np.testing.assert_allclose(np.sum(roots.wx * (dxy @ roots.wy), axis=0), 0, atol=1e-10)
    assert roots.correlation[0] == pytest.approx(crm.solve(cyy, cxx, cxy.T, dxy.T).correlation[0])
    single = crm.branch_roots(cxx, cyy, cxy, dxy, branches=Q)
    assert single.branch.tolist() == [0, 1, 2]
    assert np.abs(single.correlation[:, None] - roots.correlation).min(axis=1).max() < 1e-8


def test_the_sweep_resolves_a_tie_and_ignores_jumps():
    a, b = np.eye(Q, P) * [[0.9], [0.5], [0.1]], np.eye(Q, P) * [[0.8], [-0.4], [0]]
    roots = crm.sweep(np.eye(Q), np.eye(P), a, b, 4001).roots
    assert roots.correlation[0] == pytest.approx(19 / 30)
    assert np.abs(roots.constraint).max() < 1e-10
