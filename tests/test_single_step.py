import numpy as np
import pandas as pd
import pytest
from populations import flock

import blupnb as bl
from blupnb.relationships.markers.apy import apy
from blupnb.relationships.markers.effects import MarkerEffects
from blupnb.relationships.markers.genomic import genomic
from blupnb.relationships.pedigree.additive import Additive
from blupnb.relationships.single_step.a22 import SubsetInverse
from blupnb.relationships.supplied import from_matrix
from blupnb.support.errors import BlupWarning, InputError

BASE = pd.DataFrame({"id": [1, 2, 3, 4, 5, 6], "sire": [0, 0, 1, 1, 3, 5], "dam": [0, 0, 2, 2, 4, 4]})
RECORDS = pd.DataFrame({"id": [3, 4, 5, 6], "y": [10.0, 12, 9, 15]})
M = pd.DataFrame([[0, 1, 2, 0], [1, 1, 0, 2], [2, 0, 1, 1], [1, 2, 2, 0]], pd.Index([3, 4, 5, 6], name="id"))
KINDS = ["plain", "metafounders", "singular gamma", "inbred founders", "maternal grandsire"]


def base_fit(H, **options):
    variances = {"additive": 1, "residual": 2}
    return bl.blup("y ~ additive(id)", RECORDS, relationship=H, variances=variances, **options)


def assert_inverse_of(inverse, K):
    K0 = np.linalg.inv(inverse.matrix.toarray())
    T = np.eye(len(K)) if inverse.loading is None else inverse.loading.toarray()
    np.testing.assert_allclose(T @ K0 @ T.T, K, atol=1e-7)
    assert inverse.logdet == pytest.approx(np.linalg.slogdet(K0)[1], abs=1e-6)


@pytest.mark.parametrize("solver", ["direct", "gls", "iterative"])
def test_tuning_then_blending(solver):
    H = bl.single_step(BASE, M, check_parentage=False)
    assert "+ 0.248561 G" in repr(H)
    assert "0.95 G + 0.05 A22" in repr(H)
    assert H.mixture.constant / 0.95 == pytest.approx(0.851563, abs=1e-6)
    assert base_fit(H, solver=solver).ebv.ebv[6] == pytest.approx(0.437197, abs=1e-6)
    untuned = bl.single_step(BASE, M, tune=False, check_parentage=False)
    assert base_fit(untuned, solver=solver).ebv.ebv[6] == pytest.approx(1.086304, abs=1e-6)


def test_g_equal_to_a22_gives_pedigree_blup():
    ebv = base_fit(bl.single_step(BASE, from_matrix(bl.a_matrix(BASE, [6, 3, 5, 4])))).ebv
    np.testing.assert_allclose(ebv.ebv, [0, 0, -0.345742, 0.345742, -0.181613, 0.719684], atol=1e-6)
    np.testing.assert_allclose(ebv.reliability, [0, 0, 0.053158, 0.053158, 0.058432, 0.084961], atol=1e-6)


def test_a22_inverse_is_not_a_block_of_the_inverse():
    diagonal = bl.single_step(BASE, M, check_parentage=False).a22_inverse.dot(np.eye(4)).diagonal()
    np.testing.assert_allclose(diagonal, [1.833333, 2.404762, 2.571429, 2.285714], atol=1e-6)


def test_opposing_homozygotes_are_reported():
    with pytest.warns(BlupWarning, match="4-6: 2, 3-5: 1, 5-6: 1"):
        H = bl.single_step(BASE, M)
    found = H.parentage.set_index(["parent", "id"]).opposing.to_dict()
    assert found == {(3, 5): 1, (5, 6): 1, (4, 6): 2, (4, 5): 0}


@pytest.mark.parametrize(
    ("genotypes", "options", "message"),
    [
        (M.rename({6: 77}), {}, "not in the pedigree: 77"),
        (M, {"blend": 1.5}, "from 0 to 1"),
        (M, {"blend": np.nan}, "from 0 to 1"),
        (genomic(M), {"base_freq": 0.5}, "already made"),
        (M[:1], {"base_freq": 0.5}, "cannot be tuned"),
    ],
)
def test_bad_requests(genotypes, options, message):
    with pytest.raises(InputError, match=message):
        bl.single_step(BASE, genotypes, check_parentage=False, **options)


def test_a_genotyped_f1_of_inbred_lines_is_refused():
    with pytest.raises(InputError, match="inbred parents: 3, 4"):
        bl.single_step(bl.Pedigree(BASE, founder_f=1), M, check_parentage=False)


@pytest.mark.parametrize("first", [0, 160], ids=["with parents", "sibs only"])
def test_shuffled_ids_are_refused(first):
    pedigree, dosages = flock(200, 5200)
    dosages = dosages[first:]
    assert not bl.single_step(pedigree, dosages).parentage.conflict.any()
    with pytest.raises(InputError, match="same animals"):
        bl.single_step(pedigree, dosages.sample(frac=1, random_state=1).set_axis(dosages.index))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("blend", "markers"), [(0.05, 60), (0, 12)])
def test_every_form_equals_the_definition(kind, blend, markers):
    pedigree, dosages = flock(60, markers, kind)
    H = bl.single_step(pedigree, dosages[25:].sample(20, random_state=2), blend, check_parentage=False)
    A, rows = H.additive.to_frame().to_numpy(), H.genotyped
    A22, G = A[np.ix_(rows, rows)], genomic(H.markers.genotypes, base_freq=H.markers.frequency).matrix
    mixed = H.mixture.constant + H.mixture.genomic * G + H.mixture.pedigree * A22
    J = A[:, rows] @ np.linalg.inv(A22)
    expected = A + J @ (mixed - A22) @ J.T
    if pedigree.gamma is None:
        assert (mixed.trace(), mixed.sum()) == pytest.approx((A22.trace(), A22.sum()))
    else:
        assert H.mixture == (0, 1 - blend, blend)
        assert (H.markers.frequency == 0.5).all()
    np.testing.assert_allclose(H.dot(np.eye(len(H))), expected, atol=1e-9)
    assert "matrix" not in vars(H.G)
    np.testing.assert_allclose(H.to_frame(), expected, atol=1e-9)
    np.testing.assert_allclose(H.block(rows[:3], np.arange(len(H))), expected[rows[:3]], atol=1e-9)
    np.testing.assert_allclose(H.diagonal(), expected.diagonal(), atol=1e-9)
    assert_inverse_of(H.inverse(), expected)
    if not blend:  # the markers then explain everything but a constant
        weights = np.random.default_rng(0).normal(size=(len(H), 2))
        unexplained = H.dot(weights)[rows] - H.markers.centred.dot(H.marker_effects(weights))
        assert np.ptp(unexplained, axis=0).max() < 1e-9


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("animals", [40, 4000], ids=["interpreted", "compiled"])
def test_a22_inverse_by_factor_and_by_iteration(kind, animals):
    A, rng = Additive(flock(animals, 1, kind)[0]), np.random.default_rng(0)
    rows = rng.permutation(np.arange(animals * 2 // 5, animals))[: animals // 5]
    x = rng.normal(size=(len(rows), 2))
    operator = SubsetInverse(A, rows, factor_up_to=0)
    iterated = operator.dot(x)
    operator.factorise()
    np.testing.assert_allclose(iterated, operator.dot(x), atol=1e-9)
    np.testing.assert_allclose(A.block(rows, rows) @ iterated, x, atol=1e-8)


def test_tuning_never_makes_h_indefinite():
    pedigree, dosages = flock(60, 10)
    H = bl.single_step(pedigree, dosages[20:], blend=0, base_freq=0.1, check_parentage=False)
    assert H.mixture.constant == 0
    assert "mean diagonal of A22" in repr(H)
    assert np.linalg.eigvalsh(H.to_frame())[0] > -1e-9


@pytest.mark.parametrize("ridge", [0, 0.1])
def test_apy_with_a_clone_of_a_core_animal(ridge):
    _, dosages = flock(40, 50)
    dosages.iloc[[1, 30]] = dosages.iloc[[0, 2]].to_numpy()
    K = apy(dosages, dosages.index[:10], ridge=ridge)
    full, approximate = bl.g_matrix(dosages, ridge).to_numpy(), K.to_frame().to_numpy()
    assert K.dense_size == (10 if ridge else 9)
    np.testing.assert_allclose(approximate[:10], full[:10], atol=1e-9)
    np.testing.assert_allclose(approximate.diagonal(), K.diagonal(), atol=1e-9)
    assert_inverse_of(K.inverse(), approximate)
    if not ridge:
        weights = np.random.default_rng(0).normal(size=(40, 2))
        np.testing.assert_allclose(K.genomic.centred.dot(K.marker_effects(weights))[:10], K.dot(weights)[:10])


def test_single_step_with_a_complete_core_is_exact():
    pedigree, dosages = flock(60, 12)
    by_apy, exact = (bl.single_step(pedigree, G) for G in (apy(dosages[30:], 20), genomic(dosages[30:])))
    np.testing.assert_allclose(by_apy.to_frame(), exact.to_frame(), atol=1e-8)


@pytest.mark.parametrize(("core", "message"), [(0, "1 to 4"), (2.5, "whole"), ([3, 9], ": 9"), ([], "empty")])
def test_bad_cores(core, message):
    with pytest.raises(InputError, match=message):
        apy(M, core)


def test_candidates_are_scored_on_the_base_of_the_evaluation(tmp_path):
    pedigree, dosages = flock(120, 400)
    dosages = dosages.add_prefix("m")
    trend = np.linspace(0, 12, 120)  # as if selection had been at work
    records = (
        dosages[[]].assign(y=trend, z=-2 * trend + np.random.default_rng(0).normal(size=120)).reset_index()
    )
    variances = {"additive": np.diag([1, 4]), "residual": np.diag([1, 4])}
    fit = bl.blup(
        "y + z ~ additive(id)", records, pedigree=pedigree, genotypes=dosages[80:], variances=variances
    )
    fit.write(tmp_path)
    saved, scores = MarkerEffects.load(tmp_path).score(dosages[80:]), fit.predict(dosages[80:])
    for n, trait in enumerate("yz"):
        evaluated = fit.ebv[fit.ebv["trait"] == trait].loc[dosages.index[80:], "ebv"]
        assert abs(evaluated.mean()) > 1
        assert scores.loc[scores["trait"] == trait, "ebv"].mean() == pytest.approx(evaluated.mean())
        assert saved.iloc[:, n].mean() == pytest.approx(evaluated.mean())


def test_an_iteration_for_a22_stops_at_the_accuracy_asked_for():
    rng, born = np.random.default_rng(1), np.arange(3000) // 500
    sire, dam = (
        np.where(born > 0, 500 * born - 499 + rng.integers(*among, 3000), 0) for among in [(0, 20), (20, 500)]
    )
    A = Additive(pd.DataFrame({"id": np.arange(1, 3001), "sire": sire, "dam": dam}))
    operator, x = SubsetInverse(A, np.arange(2500, 3000), factor_up_to=0), rng.normal(size=500)
    iterated = operator.dot(x)
    for accuracy in (1e-3, 1e-6):
        error = np.linalg.norm(operator.dot(x, accuracy) - iterated) / np.linalg.norm(iterated)
        assert accuracy / 1000 < error < 3 * accuracy
    operator.factorise()
    np.testing.assert_allclose(operator.dot(x), iterated, atol=1e-9)
