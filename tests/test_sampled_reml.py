"""REML by iteration with sampled traces, and the plan that chooses it."""

import numpy as np
import pytest
from sampled_models import MODELS, arguments, assert_close

import blupnb as bl
from blupnb.solvers.dense import Dense
from blupnb.solvers.iteration import leading, sampled
from blupnb.solvers.iteration.iterative import Iterative
from blupnb.solvers.planning import plan

pytestmark = pytest.mark.filterwarnings("ignore::blupnb.support.errors.BlupWarning")
SAMPLED = {"solver": "iterative", "draws": 31}
SLOW = {"single step gaps", "uncorrelated", "regression", "dominance", "diagonal"}  # tests/slow has them all


@pytest.mark.parametrize("name", [name for name in MODELS if name not in SLOW])
def test_sampled_estimates_are_within_a_third_of_a_standard_error_of_exact_ones(name):
    assert_close(name, 200, draws=255, limit=1 / 3)


def test_a_seed_repeats_and_names_order_and_units_change_nothing():
    given = arguments("single step", 200) | SAMPLED
    first = bl.blup(**given)
    assert "0.18 of each standard error" in first.summary()
    assert bl.blup(**given).variances == first.variances
    assert bl.blup(**given, seed=1).variances != first.variances
    records = given["records"].assign(y=given["records"].y * 1000, pen=given["records"].cg)
    other = bl.blup(**given | {"formula": "y ~ additive(id) + (1|pen)", "records": records}).variances
    found = [other[name] / 1e6 for name in ("additive", "pen", "residual")]
    assert found == pytest.approx(
        [first.variances[name] for name in ("additive", "cg", "residual")], rel=1e-3
    )


def test_the_ebv_are_those_of_the_estimates_whatever_the_size_of_a_block(monkeypatch):
    monkeypatch.setattr(sampled, "BLOCK", 1000)
    given = arguments("two traits with gaps", 100)
    found = bl.blup(**given, **SAMPLED)
    exact = bl.blup(**given, variances=found.variances)
    np.testing.assert_allclose(found.ebv.ebv, exact.ebv.ebv, rtol=1e-4, atol=1e-4)


def test_confounded_variances_and_too_few_rounds_are_errors():
    given = arguments("pedigree", 100) | SAMPLED
    with pytest.raises(bl.InputError, match="cannot separate"):
        bl.blup(**given | {"formula": "y ~ additive(id) + (1|id)"})
    with pytest.raises(bl.ConvergenceError, match="max_iterations=1"):
        bl.blup(**given, max_iterations=1)


def test_the_default_samples_when_no_factor_fits_and_says_why(monkeypatch):
    given = arguments("genomic", 100)
    monkeypatch.setattr(plan, "free_memory", lambda: 1e4)
    found = bl.blup(**given, draws=31)
    assert "because an exact solution needs at least" in found.method
    with pytest.raises(bl.InputError, match="Leave solver= out, to have one chosen"):
        bl.blup(**given, solver="gls")


@pytest.mark.parametrize("variances", [None, {"additive": 4, "residual": 4}])
def test_the_default_iterates_when_a_factor_is_slow_unless_exact_is_demanded(monkeypatch, variances):
    given = arguments("pedigree", 100) | {"reliability": None, "variances": variances}
    monkeypatch.setattr(plan, "PATIENCE", 0)
    monkeypatch.setattr(plan, "REML_PATIENCE", 0)
    monkeypatch.setattr(plan.costs, "FLOPS", 1e3)
    assert "times as long" in bl.blup(**given).method
    assert "sparse" in bl.blup(**given | {"reliability": "exact"}).method


def test_a_sketch_saves_rounds_and_changes_no_solution(monkeypatch):
    variances = {"additive": np.array([[8, 900], [900, 4e5]]), "residual": np.diag([2, 2e5])}
    model = bl.blup(**arguments("genomic gaps", 200), variances=variances).model
    plain = Iterative(model).solve(variances)
    monkeypatch.setattr(leading, "FEWEST_LEVELS", 100)
    sketched, exact = Iterative(model).solve(variances), Dense(model).solve(variances)
    assert sketched.iterations < 0.7 * plain.iterations
    np.testing.assert_allclose(sketched.random["additive"], exact.random["additive"], atol=1e-4)
    Y = np.random.default_rng(0).normal(size=(len(model.y), 5)) * [1e5, 1, 1e-5, 0, 1]
    np.testing.assert_allclose(sketched.project(Y), exact.project(Y), rtol=1e-3, atol=1e-14)
    squares = [np.diag(Y.T @ each.project_within(Y, 0.01)) for each in (sketched, exact)]
    np.testing.assert_allclose(*squares, rtol=1e-4, atol=1e-3)


def test_complete_traits_are_rotated_and_agree_with_the_dense_solver(monkeypatch):
    given = arguments("genomic gaps", 100)
    given["records"] = given["records"].dropna()
    dense = bl.blup(**given | {"reliability": "exact"})
    monkeypatch.setattr(plan.costs, "WORTH_ROTATING", 0)
    rotated = bl.blup(**given | {"reliability": "exact"})
    assert "canonical" in rotated.method
    np.testing.assert_allclose(
        rotated.components[["estimate", "se"]], dense.components[["estimate", "se"]], rtol=1e-5
    )
    np.testing.assert_allclose(rotated.ebv[["ebv", "pev"]], dense.ebv[["ebv", "pev"]], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "weighted", [slice(2, 80, 4), slice(100, 120)], ids=["between the thinned", "one region"]
)
def test_a_sketch_finds_a_g_whose_weight_is_on_few_markers(weighted):
    dosages, weights = np.random.default_rng(1).binomial(2, 0.4, (200, 600)), np.zeros(600)
    weights[weighted] = 1
    G = bl.genomic(bl.Genotypes(dosages, range(1, 201)), marker_weights=weights)
    U = leading.sketch(G).U
    np.testing.assert_allclose(U @ U.T, G.to_frame(), atol=1e-3)
