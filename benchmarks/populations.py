"""The inputs: simulated herds, and the forms of them that single jobs need."""

import numpy as np
import pandas as pd

import blupnb as bl
from blupnb.data.genotypes.genotypes import pack
from blupnb.simulation.meiosis import Genome
from blupnb.support.spans import spans

from .jobs import GENETIC, RESIDUAL
from .selection import candidates  # noqa: F401 (inputs are looked up here by name)

CHROMOSOME = 1024  # markers


def _pedigree(rng, animals, years, progeny, overlap):
    """Ids count from 1 in order of birth. Parents come from the `overlap` years before; a calf joins its dam's herd."""
    year = np.arange(animals) * years // animals
    starts = year.searchsorted(np.arange(years + 1))
    is_bull = np.arange(animals) % 2 == 0
    herd = rng.integers(max(1, starts[1] // 25), size=animals)
    parents = np.zeros((animals, 2), int)
    for now in range(1, years):
        born, alive = slice(*starts[now : now + 2]), np.arange(starts[max(0, now - overlap)], starts[now])
        calves, bulls = born.stop - born.start, rng.permutation(alive[is_bull[alive]])
        if progeny:  # a few sires, unequally popular; otherwise a bull is as likely a parent as a cow
            team = bulls[: max(5, calves // progeny)]
            bulls = np.repeat(team, rng.multinomial(calves, rng.dirichlet(np.ones(len(team)))))
        sires = rng.permutation(bulls) if progeny else rng.choice(bulls, calves)
        dams = rng.choice(alive[~is_bull[alive]], calves)
        parents[born], herd[born] = np.c_[sires, dams] + 1, herd[dams]
    columns = {"id": np.arange(animals) + 1, "sire": parents[:, 0], "dam": parents[:, 1]}
    return pd.DataFrame(columns), year, herd * years + year, is_bull


def _chromosomes(rng, pedigree, year, genotyped, markers):
    """Dosages of the youngest animals as markers by animals, after meiosis down the whole pedigree."""
    genome = Genome.from_map(pd.DataFrame({"chromosome": "1", "cm": np.linspace(0, 100, CHROMOSOME)}))
    parents = pedigree[["sire", "dam"]].to_numpy() - 1
    cohorts = np.split(np.arange(len(year)), np.flatnonzero(np.diff(year)) + 1)
    haplotypes = np.empty((len(year), 2, CHROMOSOME // 64), np.uint64)
    for done in range(0, markers, CHROMOSOME):
        alleles = rng.random((500, 2, CHROMOSOME)) < rng.uniform(0.05, 0.95, CHROMOSOME)
        ancestors = np.packbits(alleles, axis=2).view(np.uint64)
        for born in cohorts:
            if year[born[0]]:
                gametes = genome.gametes(haplotypes, parents[born].ravel(), seed=rng)
            else:
                gametes = genome.gametes(ancestors, rng.integers(500, size=2 * len(born)), seed=rng)
            haplotypes[born] = gametes.reshape(len(born), 2, -1)
        bits = np.unpackbits(haplotypes[-genotyped:].view(np.uint8), axis=2, bitorder="little")
        yield (bits[:, 0] + bits[:, 1]).T[: markers - done].astype(np.float32)


def _write_plink(folder, pieces, ids, markers):
    with open(folder / "genotypes.bed", "wb") as bed:
        bed.write(bytes([108, 27, 1]))
        bed.writelines(pack(piece).tobytes() for piece in pieces)
    fam = pd.DataFrame({"family": ids, "id": ids, "sire": 0, "dam": 0, "sex": 0, "y": -9})
    place = np.arange(markers)
    bim = pd.DataFrame({"on": 1, "name": [f"m{j}" for j in place], "cm": 0, "at": place + 1, 1: "A", 2: "G"})
    for suffix, table in {"fam": fam, "bim": bim}.items():
        table.to_csv(folder / f"genotypes.{suffix}", sep="\t", header=False, index=False)


def herds(folder, animals, years=20, progeny=60, overlap=4, genotyped=0, markers=0, tests=1, long_ids=False):
    """pedigree.csv, records.csv and, for the `genotyped` youngest, PLINK files whose markers cause nothing.

    A contemporary group is a herd-year. Founders have no records, other animals have `tests` each, and the
    second and third traits are missing three times in ten.
    """
    rng = np.random.default_rng(1)
    pedigree, year, group, is_bull = _pedigree(rng, animals, years, progeny, overlap)
    genetic = bl.simulation.breeding_values(pedigree, np.array(GENETIC), seed=rng).to_numpy()
    expected = 100 + genetic + 3 * is_bull[:, None] + rng.normal(0, 5, (group.max() + 1, 3))[group]
    rows = np.flatnonzero(year).repeat(tests)
    y = expected[rows] + rng.multivariate_normal(np.zeros(3), RESIDUAL, len(rows))
    y[:, 1:][rng.random((len(rows), 2)) < 0.3] = np.nan
    records = pedigree.iloc[rows][["id", "dam"]].assign(
        cg="g" + pd.Index(group[rows]).astype(str),
        sex=np.where(is_bull[rows], "M", "F"),
        day=rng.integers(5, 306, len(rows)),
        **dict(zip(["y", "y2", "y3"], y.T.round(3), strict=True)),
    )
    if genotyped:
        pieces = _chromosomes(rng, pedigree, year, genotyped, markers)
        _write_plink(folder, pieces, pedigree["id"].to_numpy()[-genotyped:], markers)
    if long_ids:
        names = np.array(["0", *(f"HOLGBR-{number:015d}-ET" for number in rng.permutation(animals) * 7919)])
        pedigree = pedigree.apply(names.take).sample(frac=1, random_state=rng)
        records = records.assign(id=names[records["id"]], dam=names[records["dam"]])
        records = records.sample(frac=1, random_state=rng)
    pedigree.to_csv(folder / "pedigree.csv", index=False)
    records[["id", "cg", "sex", "y", "y2"] if animals >= 10**6 else records.columns].to_csv(
        folder / "records.csv", index=False
    )


def _genotyped(source):
    """The genotypes in a folder, and their animals' records in the same order."""
    genotypes = bl.read_genotypes(source / "genotypes.bed")
    records = pd.read_csv(source / "records.csv", index_col="id")
    return genotypes, records.loc[genotypes.ids.astype(int)].rename_axis("id")


def missing_calls(folder, source, share):
    """The genotypes of `source`, with this `share` of the calls lost."""
    (genotypes, records), rng = _genotyped(source), np.random.default_rng(2)
    animals, markers = genotypes.shape
    pieces = (genotypes.dosages(markers=np.arange(markers)[span]).T for span in spans(markers, animals))
    pieces = (np.where(rng.random(piece.shape) < share, np.nan, piece) for piece in pieces)
    _write_plink(folder, pieces, genotypes.ids, markers)
    records.to_csv(folder / "records.csv")


def marker_traits(folder, source, traits):
    """The genotypes of `source`, and traits t1, t2... that their markers cause; gaps1, gaps2... lack 30% of those."""
    genotypes, rng = bl.read_genotypes(source / "genotypes.bed"), np.random.default_rng(4)
    apart = abs(np.subtract.outer(range(traits), range(traits)))
    genetic = bl.genomic(genotypes).draw(traits, rng) @ np.linalg.cholesky(20 * 0.6**apart).T
    y = (100 + genetic + rng.multivariate_normal(np.zeros(traits), 40 * 0.2**apart, len(genetic))).round(3)
    gaps = np.where(rng.random(y.shape) < 0.3, np.nan, y)
    names = [f"{prefix}{number + 1}" for prefix in ("t", "gaps") for number in range(traits)]
    pd.DataFrame(np.hstack([y, gaps]), genotypes.ids, names).to_csv(folder / "records.csv", index_label="id")
    for suffix in ("bed", "bim", "fam"):
        (folder / f"genotypes.{suffix}").symlink_to(source / f"genotypes.{suffix}")


def trials(folder, trials, lines):
    """Every line in every trial, and each trial with a residual variance of its own."""
    rng, (trial, line) = np.random.default_rng(5), np.divmod(np.arange(trials * lines), lines)
    errors = rng.lognormal(0, 0.3, trials)[trial] * rng.normal(size=len(trial))
    y = rng.normal(50, 5, trials)[trial] + rng.normal(size=lines)[line] + errors
    records = pd.DataFrame({"trial": [f"T{number}" for number in trial], "line": line + 1, "y": y.round(3)})
    records.to_csv(folder / "records.csv", index=False)


def environments(folder, environments, lines):
    """One plot of every line in every environment, with two factors behind their interaction."""
    rng, (env, gen) = np.random.default_rng(6), np.divmod(np.arange(environments * lines), lines)
    loadings = rng.normal([1, 0], [0.3, 0.5], (environments, 2))
    genetic = (loadings @ rng.normal(size=(2, lines))).ravel()
    errors = rng.lognormal(0, 0.2, environments)[env] * rng.normal(size=len(env))
    y = rng.normal(50, 5, environments)[env] + genetic + errors
    records = pd.DataFrame({"env": [f"E{number}" for number in env], "gen": gen + 1, "y": y.round(3)})
    records.to_csv(folder / "records.csv", index=False)


def field(folder, rows, columns):
    """Three plots of each line, at random, in a field with a smooth trend and patches of better soil."""
    rng, (row, col) = np.random.default_rng(7), np.divmod(np.arange(rows * columns), columns)
    gen = rng.permutation(len(row)) // 3
    along, across = (
        np.linalg.cholesky(0.7 ** abs(np.subtract.outer(range(n), range(n)))) for n in (rows, columns)
    )
    patches = (along @ rng.normal(size=(rows, columns)) @ across.T).ravel()
    trend = 2 * np.sin(4 * row / rows) * np.cos(5 * col / columns)
    y = 50 + rng.normal(size=gen.max() + 1)[gen] + trend + patches + rng.normal(0, 0.5, len(row))
    records = pd.DataFrame({"row": row + 1, "col": col + 1, "gen": gen + 1, "y": y.round(3)})
    records.to_csv(folder / "records.csv", index=False)


def imputed(folder, source):
    """The genotypes of `source` as a table of fractional dosages."""
    genotypes, records = _genotyped(source)
    doubt = np.random.default_rng(3).normal(0, 0.1, genotypes.shape)
    (genotypes.to_frame() + doubt).clip(0, 2).round(2).to_csv(folder / "genotypes.csv", index_label="id")
    records.to_csv(folder / "records.csv")


def table(folder, source, animals):
    """The first genotypes of `source` as a CSV file."""
    genotypes = _genotyped(source)[0]
    chosen = genotypes.subset(genotypes.ids[:animals])
    with open(folder / "genotypes.csv", "w") as file:
        print("id", *chosen.markers.index, sep=",", file=file)
        for animal, calls in zip(chosen.ids, chosen.dosages().astype(np.int8), strict=True):
            print(animal, ",".join(map(str, calls.tolist())), sep=",", file=file)


def ready_g(folder, source, complete=0):
    """G in binary. With `complete`, for that many animals that have both traits, and as text too."""
    genotypes, records = _genotyped(source)
    keep = np.flatnonzero(records["y2"].notna())[:complete] if complete else np.arange(len(records))
    records, G = records.iloc[keep], bl.g_matrix(genotypes.subset(genotypes.ids[keep]))
    records.to_csv(folder / "records.csv")
    G.to_numpy().tofile(folder / "G.f64")
    if complete:
        G.to_csv(folder / "G.csv", index_label="id", float_format="%.10g")
        np.savetxt(folder / "G.txt", G, "%.10g", "\t")


def mice(folder):
    """The bundled mice, numbered from 1, with their dosages in binary."""
    bundled = bl.datasets.mice()
    y = bundled.records.set_index("id").loc[bundled.genotypes.ids, "t1"].to_numpy()
    pd.DataFrame({"id": np.arange(len(y)) + 1, "y": y}).to_csv(folder / "records.csv", index=False)
    bundled.genotypes.dosages().astype(float).tofile(folder / "dosages.f64")


def categories(folder, animals):
    """pedigree.csv and records.csv, with one yes-or-no record, one count and one proportion for each animal but the founders."""
    rng = np.random.default_rng(1)
    pedigree, year, group, is_bull = _pedigree(rng, animals, years=10, progeny=60, overlap=4)
    liability = bl.simulation.breeding_values(pedigree, 0.4, seed=rng).to_numpy().ravel() + 0.3 * is_bull
    eta = (
        rng.normal(0, 0.3, animals + 1)[pedigree["sire"]]
        + rng.normal(0, 0.4, group.max() + 1)[group]
        + 0.3 * is_bull
    )
    records = pedigree[["id", "sire"]].assign(
        cg=group,
        sex=np.where(is_bull, "M", "F"),
        ill=(rng.normal(liability) > 0.6) * 1,
        ticks=rng.poisson(np.exp(eta)),
        alive=rng.binomial(5, 1 / (1 + np.exp(-eta))),
    )
    pedigree.to_csv(folder / "pedigree.csv", index=False)
    records[year > 0].to_csv(folder / "records.csv", index=False)


def crosses(progeny, markers):
    """A thousand parents, and a plan of crosses with ten progeny each."""
    parents = bl.simulation.founders(1000, markers, chromosomes=25, generations=0, seed=1)
    return parents, bl.simulation.random_crosses(parents.ids, crosses=progeny // 10, progeny=10, seed=2)


def crosses_for_r(folder, progeny, markers):
    """The same in files: two alleles for each parent, marker by marker, and parents numbered from 1."""
    parents, plan = crosses(progeny, markers)
    dosages = np.asarray(parents.dosages()).T
    np.stack([dosages > 0, dosages > 1], axis=2).tofile(folder / "alleles.u8")
    chromosome = pd.factorize(parents.markers["chromosome"])[0]
    pd.DataFrame({"chromosome": chromosome, "cm": parents.markers["cm"]}).to_csv(
        folder / "map.csv", index=False
    )
    numbers = {side: parents.ids.get_indexer(plan[side]) + 1 for side in ("dam", "sire")}
    pd.DataFrame(numbers).to_csv(folder / "plan.csv", index=False)
