"""blupnb as a library, with its imports outside the clock."""

import shutil
import time
from pathlib import Path
from timeit import repeat
from unittest.mock import patch

import numba  # noqa: F401
import numpy as np
import pandas as pd
import psutil

import blupnb as bl
from blupnb import blup, cross_validate
from blupnb.solvers.iteration import iterative

from .commands import by_id
from .jobs import ANIMAL, GIVEN
from .populations import crosses


def _arguments(data, files, options):
    return {"records": data / "records.csv"} | {name: data / file for name, file in files.items()} | options


def _answers(clock, result, ebv):
    remarks = [line.strip() for line in result.summary().splitlines() if "mean absolute error" in line]
    clock.measured["note"] = "; ".join([result.method, *remarks])
    answers = by_id(ebv, "ebv", *([] if "reliability_method" in ebv else ["reliability"]))
    if result.parameters:
        matrices = [np.asarray(result.variances[term]).ravel() for term in sorted(result.variances)]
        answers["variances"] = np.concatenate(matrices)
    return answers


def fit(clock, data, formula, files, **options):
    """From the files to the table of EBV."""
    with clock:
        result = blup(formula, **_arguments(data, files, options))
        ebv = result.ebv
    return _answers(clock, result, ebv)


def trial(clock, data, formula, files, **options):
    """From the file to the lines' values. A factor model is compared by its likelihood, since loadings may rotate."""
    with clock:
        result = blup(formula, **_arguments(data, files, options))
        ebv = result.ebv
    clock.measured["note"] = result.method
    return by_id(ebv, "ebv") | {"loglik": np.array([result.loglik])}


def single_step(clock, data, **model):
    """As `fit`, and the time of an iteration beside that of the two products with the markers in it."""
    converge, rounds = iterative.converge, []

    def timed(*arguments):
        started = time.perf_counter()
        bounds = converge(*arguments)
        rounds.append((time.perf_counter() - started) / len(bounds))
        return bounds

    with patch.object(iterative, "converge", timed), clock:
        result = blup(model.pop("formula"), **_arguments(data, model.pop("files"), model))
        ebv = result.ebv
    W = result.model.terms[0].relationship.markers.centred
    x = np.random.default_rng(0).normal(size=W.shape[0])
    clock.measured["products"] = np.median(repeat(lambda: W.dot(W.rdot(x)), number=1, repeat=5))
    clock.measured |= {"iteration": rounds[0], "iterations": result.solution.iterations}
    return _answers(clock, result, ebv)


def one_solve(clock, data, formula, files, **options):
    """One iterative solution alone: the model is built, and its kernels are loaded, before the clock starts."""
    result = blup(formula, solver="iterative", **_arguments(data, files, options))
    with clock:
        iterative.Iterative(result.model).solve(result.solution.covariances)


def eigh(clock, data):
    """The yardstick for several traits: NumPy's eigenvectors of a G that is at hand."""
    G = bl.g_matrix(data / "genotypes.bed").to_numpy()
    with clock:
        np.linalg.eigh(G)


def from_g(clock, data, formula):
    records = pd.read_csv(data / "records.csv")
    G = pd.DataFrame(np.fromfile(data / "G.f64").reshape(len(records), -1), records["id"], records["id"])
    with clock:
        result = blup(formula, records, relationship=G)
        ebv = result.ebv
    return _answers(clock, result, ebv)


def mice(clock, data):
    records = pd.read_csv(data / "records.csv")
    dosages = np.fromfile(data / "dosages.f64").reshape(len(records), -1)
    with clock:
        result = blup("y ~ 1 + additive(id)", records, genotypes=bl.Genotypes(dosages, records["id"]))
        ebv = result.ebv
    return _answers(clock, result, ebv)


def example(clock, data):
    book = bl.datasets.mrode("animal_model")
    with clock:
        ebv = blup("wwg ~ sex + additive(animal)", book.records, pedigree=book.pedigree, variances=GIVEN).ebv
    return by_id(ebv, "ebv")


def inbreeding(clock, data):
    pedigree, compute = bl.read_pedigree(data / "pedigree.csv"), bl.inbreeding
    with clock:
        F = compute(pedigree)
    return by_id(F.to_frame("inbreeding"), "inbreeding")


def g(clock, data):
    """G from the file. `added` is the peak memory over that of the process with its kernels loaded."""
    bed = data / "genotypes.bed"
    bl.g_matrix(
        bl.Genotypes(np.random.default_rng(0).integers(3, size=(2000, 5000), dtype=np.int8), range(2000))
    )
    before = psutil.Process().memory_info().rss / 1e6
    with clock:
        G = bl.g_matrix(bed).to_numpy()
    clock.measured["added"] = clock.measured["megabytes"] - before
    clock.measured["allowance"] = (G.nbytes + 2 * bed.stat().st_size) / 1e6
    return {"G": G}


def read(clock, data):
    with clock:
        pedigree, records = bl.read_pedigree(data / "pedigree.csv"), bl.read_records(data / "records.csv")
    return {"y": records["y"].to_numpy(), "ids": pedigree.ids.astype(int).to_numpy()}


def read_chip(clock, data):
    read_genotypes = bl.read_genotypes
    with clock:
        genotypes = read_genotypes(data / "genotypes.csv")
    return {"frequencies": genotypes.frequencies().to_numpy()}


def write(clock, data, formula, files, **options):
    """The CSV files and the report of a finished fit."""
    result = blup(formula, **_arguments(data, files, options))
    result.results()
    with clock:
        result.write(clock.out / "results")
    shutil.rmtree(clock.out / "results")


def validate(clock, data, formula, files, **options):
    with clock:
        result = cross_validate(formula, folds=5, **_arguments(data, files, options))
    clock.measured["note"] = result.method


def meiosis(clock, data, progeny, markers):
    parents, plan = crosses(progeny, markers)
    with clock:
        young = bl.simulation.mate(parents, plan, seed=3)
    return {"mean dosage": np.asarray(young.dosages(parents.markers.index[:100])).mean(0)}


def numpy_meiosis(clock, data, progeny, markers):
    """The baseline makes the same crosses, and packs its gametes in batches to stay within memory."""
    from .simulation_baseline import numpy_gametes

    clock.needs_package("numpy")
    parents, plan = crosses(progeny, markers)
    dosages, genome = np.asarray(parents.dosages()), parents.markers
    alleles = np.stack([dosages > 0, dosages > 1], axis=1).view(np.uint8)
    chosen = parents.ids.get_indexer(plan[["sire", "dam"]].to_numpy().ravel()).repeat(10)
    chromosome, cm = pd.factorize(genome["chromosome"])[0], genome["cm"].to_numpy()
    del dosages
    with clock:
        batches = enumerate(np.array_split(chosen, 50))
        packed = [np.packbits(numpy_gametes(alleles, batch, chromosome, cm, i), 1) for i, batch in batches]
    first = np.concatenate([np.unpackbits(gametes, 1, count=100) for gametes in packed])
    return {"mean dosage": 2 * first.mean(0)}


def tour(data, everything):
    """A pedigree fit and, with `everything`, each other kind of work that has kernels."""
    records, pedigree, bed = (Path(data, name) for name in ("records.csv", "pedigree.csv", "genotypes.bed"))
    model = {"formula": ANIMAL, "records": records, "pedigree": pedigree, "variances": GIVEN}
    blup(**model).results()
    if everything:
        blup("y ~ sex + (1|cg) + additive(id)", records, pedigree=pedigree).results()
        blup(**model, solver="iterative", reliability="approximate").results()
        blup(**model, genotypes=bed, solver="iterative", reliability=False).results()
        bl.g_matrix(bed)
        bl.simulation.mate(*crosses(1000, 5000)).genotypes.frequencies()
