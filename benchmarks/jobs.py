"""What is timed, on which inputs, and the targets that the timings must meet."""

from dataclasses import dataclass, field, replace

GENETIC = [[20, 12, 6], [12, 20, 4], [6, 4, 20]]
RESIDUAL = [[40, 8, 4], [8, 40, 2], [4, 2, 40]]
GIVEN = {"additive": 20, "residual": 40}
ANIMAL = "y ~ cg + sex + additive(id)"
PEDIGREE, BED = {"pedigree": "pedigree.csv"}, {"genotypes": "genotypes.bed"}


@dataclass(frozen=True)
class Run:
    """One program on one job.

    - `function`: `module.name` in this package, or `R.name` in peers.R.
    - `limit`: the seconds after which a peer is stopped. Our own runs have none.
    - `patience`: the run is repeated, up to three times, until it has taken this many seconds.
    - `tolerance`: its answers' largest difference from the job's first, over their root mean square.
    - `apart`: it runs in the Python named by BENCHMARK_PYTHON.
    """

    function: str
    options: dict = field(default_factory=dict)
    limit: float | None = None
    patience: float = 6
    tolerance: float = 1e-4
    apart: bool = False


@dataclass(frozen=True)
class Job:
    """The same work for each of `runs`, on the input called `data`."""

    title: str
    data: str | None
    runs: dict[str, Run]


def _meiosis_size(small):
    return {"progeny": 2000, "markers": 2000} if small else {"progeny": 100_000, "markers": 50_000}


def inputs(small):
    """By name: the function in populations.py and its arguments. `source` is another input."""

    def herds(animals, genotyped=0, markers=0, **options):
        if small:
            animals, genotyped, markers = min(animals, 3000), min(genotyped, 300), min(markers, 2000)
        return "herds", {"animals": animals, "genotyped": genotyped, "markers": markers, **options}

    found = {
        "20k": herds(20_000),
        "100k": herds(100_000),
        "1M": herds(10**6),
        "10M": herds(10**7),
        "g5k": herds(20_000, 5000, 50_000),
        "ss1M": herds(10**6, 50_000, 50_000),
        "g5k-missing": ("missing_calls", {"source": "g5k", "share": 0.01}),
        "g5k-matrix": ("ready_g", {"source": "g5k"}),
        "g2k-matrix": ("ready_g", {"source": "g5k", "complete": 2000}),
        "g2k-table": ("table", {"source": "g5k", "animals": 2000}),
        "g20k": herds(80_000, 20_000, 50_000),
        "traits-5k": ("marker_traits", {"source": "g5k", "traits": 20}),
        "g5k-20k": herds(20_000, 5000, 20_000),
        "trait-5k-20k": ("marker_traits", {"source": "g5k-20k", "traits": 1}),
        "traits-20k": ("marker_traits", {"source": "g20k", "traits": 1}),
        "traits-50k": ("marker_traits", {"source": "ss1M", "traits": 1}),
        "classes": ("trials", {"trials": 64, "lines": 6}),
        "20-environments": ("environments", {"environments": 6 if small else 20, "lines": 300}),
        "100-environments": ("environments", {"environments": 8 if small else 100, "lines": 300}),
        "field": ("field", {"rows": 21 if small else 60, "columns": 24 if small else 80}),
        "g5k-10k": herds(20_000, 5000, 10_000),
        "400k": herds(400_000),
        "candidates-5k": (
            "candidates",
            {"source": "g5k-10k", "count": 300 if small else 5000, "genomic": True},
        ),
        "candidates-100k": (
            "candidates",
            {"source": "400k", "count": 750 if small else 100_000, "genomic": False},
        ),
        "binary-10k": ("categories", {"animals": 1000 if small else 10_000}),
        "counts-50k": ("categories", {"animals": 3000 if small else 50_000}),
        "crosses": ("crosses_for_r", _meiosis_size(small)),
        "mice": ("mice", {}),
        "tour": ("herds", {"animals": 10_000, "genotyped": 1200, "markers": 4000}),
    }
    for x in (1, 10):
        found |= {
            f"closed-{x}x": herds(5000 * x, years=100, progeny=25, overlap=1),
            f"even-{x}x": herds(5000 * x, progeny=0),
            f"named-{x}x": herds(20_000 * x, long_ids=True),
            f"3k-{x}x": herds(3000 * x),
            f"5k-{x}x": herds(5000 * x),
            f"days-{x}x": herds(2000 * x, tests=6),
            f"chip-{x}x": herds(2000 * x, 300 * x, 5000),
            f"gaps-{x}x": ("missing_calls", {"source": f"chip-{x}x", "share": 0.05}),
            f"imputed-{x}x": ("imputed", {"source": f"chip-{x}x"}),
        }
    return found


def _model(formula=ANIMAL, files=PEDIGREE, variances=GIVEN, **options):
    return {"formula": formula, "files": files, "variances": variances, **options}


def _both(model, prefix="", function="library.fit", patience=6):
    return {
        f"{prefix}library": Run(function, model, patience=patience),
        f"{prefix}command": Run("commands.fit", model, patience=0),
    }


def _traits(count):
    variances = {"additive": GENETIC, "residual": RESIDUAL}
    formula = " + ".join(["y2", "y3"][: count - 1])
    return _model(
        ANIMAL.replace("y ~", f"y + {formula} ~"),
        variances={term: [row[:count] for row in matrix[:count]] for term, matrix in variances.items()},
    )


def _pedigree_jobs():
    ebv, exact = _model(reliability=False), _model(reliability="exact")
    reml = _both(_model("y ~ sex + (1|cg) + additive(id)", variances=None))
    inbreeding = {"library": Run("library.inbreeding"), "command": Run("commands.pedigree", patience=0)}
    cholmod, gremlin = {"Matrix": Run("R.cholmod", limit=300)}, Run("R.gremlin", limit=45, tolerance=0.01)
    subset = {"TMB": Run("R.solve_subset", limit=600)}
    approximate = {"approximate": Run("library.fit", _model(reliability="approximate"), patience=0)}
    reading = {"library": Run("library.read"), "pandas": Run("peers.pandas_read", limit=60)}
    tracers = {
        "pedigreemm": Run("R.inbreeding", limit=60, tolerance=1e-8),
        "visPedigree": Run("R.vispedigree", limit=60, tolerance=1e-8),
    }
    return {
        "reml-20k": Job("Pedigree REML, 20,000 animals", "20k", reml | {"gremlin": gremlin}),
        "animal-100k": Job(
            "Exact reliabilities, 100,000 animals", "100k", _both(exact, "exact-") | cholmod | subset
        ),
        "reml-100k": Job("Pedigree REML, 100,000 animals", "100k", reml | {"gremlin": gremlin}),
        "two-traits-100k": Job("Two traits, exact reliabilities, 100,000 animals", "100k", _both(_traits(2))),
        "read-1M": Job("Reading a pedigree and records, 1M rows", "1M", reading),
        "inbreeding-1M": Job("Inbreeding, 1M animals", "1M", inbreeding | tracers),
        "animal-1M": Job(
            "Animal model, 1M animals",
            "1M",
            _both(ebv, "ebv-") | _both(exact, "exact-") | approximate | cholmod | subset,
        ),
        "inbreeding-10M": Job("Inbreeding, 10M animals", "10M", inbreeding),
        "animal-10M": Job("Animal model, 10M animals", "10M", _both(ebv, "ebv-", patience=90)),
    }


def _genomic_jobs(small):
    def reml(function, limit, **options):
        return Run(
            function, options, limit, tolerance=0.01, apart=function in ("peers.glimix", "peers.pyreml")
        )

    g = {
        "library": Run("library.g"),
        "NumPy": Run("peers.numpy_g", limit=60, tolerance=1e-9),
        "PLINK-2": Run("peers.plink", {"program": "plink2", "modifiers": ["meanimpute"]}, 60, tolerance=1e-3),
    }
    complete = {
        "PLINK-1.9": Run("peers.plink", {"program": "plink1.9"}, 60, tolerance=1e-3),
        "gaston": Run("R.gaston_g", limit=40, tolerance=1e-3),
    }
    one_trait = {
        "library": Run("library.from_g", {"formula": "y ~ sex + additive(id)"}),
        "gaston": reml("R.gaston_reml", 60),
        "glimix-core": reml("peers.glimix", 60),
        "pyreml": reml("peers.pyreml", 45, traits=["y"]),
        "rrBLUP": reml("R.rrblup_reml", 120),
    }
    formula = "y + y2 ~ sex + additive(id)"
    two_traits = {
        "library": Run("library.from_g", {"formula": formula}),
        "command": Run("commands.fit", _model(formula, {"relationship": "G.csv"}, None), patience=0),
        "GEMMA": reml("peers.gemma", 60),
        "pyreml": reml("peers.pyreml", 30, traits=["y", "y2"]),
    }
    model = _model(files=PEDIGREE | BED, reliability=False)
    single_step = _both(model, function="library.single_step")
    single_step["library"] = replace(single_step["library"], options=model | {"solver": "iterative"})
    single_step["approximate"] = Run("library.fit", model | {"reliability": "approximate"}, patience=0)
    size = _meiosis_size(small)
    meiosis = {  # they draw different gametes, so their allele frequencies agree only within sampling error
        "library": Run("library.meiosis", size),
        "NumPy": Run("library.numpy_meiosis", size, 60, tolerance=4 / size["progeny"] ** 0.5),
        "AlphaSimR": Run("R.alphasimr", limit=60, tolerance=4 / size["progeny"] ** 0.5),
    }
    reading = {"library": Run("library.read_chip"), "pandas": Run("peers.pandas_chip", limit=90)}
    return {
        "read-chip": Job("Reading a CSV of 2,000 x 50,000 genotypes", "g2k-table", reading),
        "g-complete": Job("G from a .bed, 5,000 x 50,000", "g5k", g | complete),
        "g-missing": Job("G with 1% of calls missing", "g5k-missing", g),
        "genomic-reml": Job("Genomic REML from G, 5,000 animals", "g5k-matrix", one_trait),
        "genomic-two-traits": Job("Two-trait genomic REML, 2,000 animals", "g2k-matrix", two_traits),
        "meiosis": Job("Meiosis, 100,000 progeny x 50,000 markers", "crosses", meiosis),
        "single-step": Job("Single step, 1M animals, 50,000 x 50,000 genotypes", "ss1M", single_step),
    }


def _variance_jobs():
    """REML with no option but the data. The peers sample their traces, and scale the markers in their own way."""

    def genomic(prefix, count):
        traits = [f"{prefix}{number + 1}" for number in range(count)]
        return _both(_model(" + ".join(traits) + " ~ additive(id)", BED, None), patience=0)

    def two_traits(files):
        model = _traits(2) | {"files": files, "reliability": False}
        return _both(model | {"variances": None}, patience=0) | {"one-solve": Run("library.one_solve", model)}

    def mph(traits):
        return {"MPH": Run("peers.mph", {"traits": traits}, limit=300, tolerance=0.2)}

    slemm = {"SLEMM": Run("peers.slemm", limit=900, tolerance=0.1)}
    without_errors = {
        "ebv-command": Run(
            "commands.fit", _model("t1 ~ additive(id)", BED, None, reliability=False), patience=0
        )
    }
    eigh = {"eigh": Run("library.eigh", patience=0)}
    classes = _model("y ~ trial + (1|line)", {}, None, residual_classes="trial")
    return {
        "reml-classes": Job("64 residual variances on 384 records", "classes", _both(classes)),
        "traits-3": Job("Genomic REML, 3 traits, 5,000 animals", "traits-5k", genomic("t", 3) | mph(3)),
        "traits-5": Job(
            "Genomic REML, 5 traits, 5,000 animals", "traits-5k", genomic("t", 5) | eigh | mph(5)
        ),
        "traits-5-gaps": Job("The 5 traits with 30% missing", "traits-5k", genomic("gaps", 5)),
        "traits-20": Job("Genomic REML, 20 traits, 5,000 animals", "traits-5k", genomic("t", 20)),
        "sampled-20k": Job(
            "Genomic REML from a .bed, 20,000 x 50,000",
            "traits-20k",
            genomic("t", 1) | without_errors | slemm,
        ),
        "sampled-50k": Job("Genomic REML from a .bed, 50,000 x 50,000", "traits-50k", genomic("t", 1)),
        "sampled-1M": Job("Pedigree REML, two traits, 1M animals", "1M", two_traits(PEDIGREE)),
        "sampled-single-step": Job(
            "Single-step REML, two traits, 1M animals", "ss1M", two_traits(PEDIGREE | BED)
        ),
    }


def _trial_jobs():
    def both(formula, prefix="", **options):
        return _both(_model(formula, {}, None, **options), prefix, "library.trial")

    factors = both("y ~ env + fa(0 + env|gen, 2)")
    surface = both("y ~ (1|gen) + spline(row, col, segments=(20, 20))")
    glmmtmb = {"glmmTMB": Run("R.glmmtmb_factors", limit=120)}
    spats = {"SpATS": Run("R.spats", limit=120, tolerance=0.01)}
    return {
        "factors-20": Job("Two factors, 20 environments x 300 lines", "20-environments", factors | glmmtmb),
        "factors-100": Job("Two factors, 100 environments x 300 lines", "100-environments", factors),
        "field-spline": Job("Spline surface, 4,800 plots, 1,600 lines", "field", surface | spats),
        "field-ar1": Job(
            "AR1 x AR1 on the same field", "field", both("y ~ (1|gen)", residual="ar1(row):ar1(col)")
        ),
    }


def _association_jobs():
    """GEMMA estimates the residual variance again beside each marker, so its tests differ a little."""
    runs = {
        "library": Run("association.library", patience=0),
        "command": Run("association.command", patience=0),
        "GEMMA": Run("association.gemma", limit=600, tolerance=0.1),
    }
    return {"marker-tests": Job("G, REML and marker tests from a .bed, 5,000 x 50,000", "traits-5k", runs)}


def _selection_jobs():
    def both(files, **limit):
        options = {"files": files, **limit}
        return {
            "library": Run("selection.library", options),
            "command": Run("selection.command", options, patience=0),
        }

    def genomic(limit):
        peer = Run("selection.ocs_rs", {"max_coancestry": limit}, limit=300, patience=0, apart=True)
        return both(BED, max_coancestry=limit) | {"ocs-rs": peer}

    title = "Optimal contributions, 5,000 x 10,000 markers"
    return {
        "select-loose": Job(f"{title}, coancestry 0.01", "candidates-5k", genomic(0.01)),
        "select-tight": Job(f"{title}, coancestry 0.002", "candidates-5k", genomic(0.002)),
        "select-100k": Job(
            "Optimal contributions, 100,000 candidates from a pedigree",
            "candidates-100k",
            both(PEDIGREE, delta_f=0.005),
        ),
    }


def _bayes_jobs(small):
    """The worst of 5,000 EBV is off by several of BGLR's Monte Carlo errors. With few records its firmer prior shows."""
    runs = {
        "library": Run("bayes.library", patience=0),
        "command": Run("bayes.command", patience=0),
        "BGLR": Run("bayes.bglr", limit=900, patience=0, tolerance=1.5 if small else 0.7),
    }
    return {"bayes-c": Job("BayesC from a .bed, 5,000 x 20,000", "trait-5k-20k", runs)}


def _family_jobs():
    """MCMCglmm has our prior. Its few effective samples leave its variance with a Monte Carlo error of some 4%."""

    def laplace(trait, **options):
        model = _model(f"{trait} ~ sex + (1|sire) + (1|cg)", {}, None, genetic="sire", **options)
        return _both(model) | {"glmmTMB": Run(f"R.glmmtmb_{trait}", limit=300, tolerance=0.01)}

    binary = {
        "library": Run("gibbs.binary", patience=0),
        "command": Run("gibbs.binary_command", patience=0),
        "MCMCglmm": Run("R.mcmcglmm_binary", limit=600, patience=0, tolerance=0.2),
    }
    return {
        "gibbs-binary": Job("Binary animal model by Gibbs sampling, 10,000 animals", "binary-10k", binary),
        "laplace-poisson": Job(
            "Poisson by Laplace, 45,000 records", "counts-50k", laplace("ticks", family="poisson")
        ),
        "laplace-binomial": Job(
            "Binomial by Laplace, 45,000 records", "counts-50k", laplace("alive", family="binomial", trials=5)
        ),
    }


def _small_jobs():
    mice = {"library": Run("library.mice"), "rrBLUP": Run("R.rrblup_mice", limit=60, tolerance=0.01)}
    demo = {"command": Run("commands.demo", patience=9), "imports": Run("commands.imports", limit=60)}
    compilation = {
        name: Run("commands.compilation", {"everything": name == "everything"}, patience=0)
        for name in ("pedigree-fit", "everything")
    }
    return {
        "small-example": Job("Mrode's Example 3.1", None, {"library": Run("library.example")}),
        "small-mice": Job("Genomic REML from dosages, 600 mice", "mice", mice),
        "small-demo": Job("blupnb demo", None, demo),
        "small-compilation": Job("Compilation on the first run", "tour", compilation),
    }


def _wide_jobs():
    def both(*arguments, **options):
        return _both(_model(*arguments, **options), patience=1.5)

    curve = [[20, 2, -1], [2, 4, 0.5], [-1, 0.5, 2]]
    regression = "y ~ cg + legendre(day, 2) + (legendre(day, 2)|additive(id)) + (legendre(day, 2)|id)"
    maternal = both("y ~ cg + sex + additive(id, dam)", variances=GIVEN | {"additive": [[20, -4], [-4, 10]]})
    curves = both(regression, variances=GIVEN | {"additive": curve, "id": curve})
    gblup = "y ~ sex + additive(id)"
    cases = {
        "closed": ("A closed line of 100 generations", 5000, "closed", both()),
        "sires": ("As many sires as dams", 5000, "even", both()),
        "ids": ("Long text ids, shuffled", 20_000, "named", both()),
        "three-traits": ("Three traits", 3000, "3k", _both(_traits(3), patience=1.5)),
        "maternal": ("Maternal effects", 5000, "5k", maternal),
        "regression": ("Random regression, six tests each", 2000, "days", curves),
        "missing": ("GBLUP, 5,000 markers, 5% missing", 300, "gaps", both(gblup, BED)),
        "fractional": (
            "GBLUP, 5,000 fractional dosages",
            300,
            "imputed",
            both(gblup, {"genotypes": "genotypes.csv"}),
        ),
        "validation": (
            "Five-fold cross-validation",
            5000,
            "5k",
            {"library": Run("library.validate", _model(), patience=1.5)},
        ),
        "writing": (
            "Writing the files and report",
            20_000,
            "named",
            {"library": Run("library.write", _model(), patience=1.5)},
        ),
    }
    found = {
        f"wide-{name}-{x}x": Job(f"{title}, {animals * x:,} animals", f"{data}-{x}x", runs)
        for name, (title, animals, data, runs) in cases.items()
        for x in (1, 10)
    }
    for x in (1, 10):
        run = Run("library.meiosis", {"progeny": 2000 * x, "markers": 10_000}, patience=1.5)
        found[f"wide-simulation-{x}x"] = Job(
            f"Meiosis at 10,000 markers, {2000 * x:,} progeny", None, {"library": run}
        )
    return found


def jobs(small=False):
    """Every job by name, the small before the large."""
    return (
        _small_jobs()
        | _wide_jobs()
        | _association_jobs()
        | _bayes_jobs(small)
        | _trial_jobs()
        | _family_jobs()
        | _selection_jobs()
        | _pedigree_jobs()
        | _genomic_jobs(small)
        | _variance_jobs()
    )


# A target is (label, figure, divisor or None, comparison, bound). A figure is job/run, then :field unless it is
# the seconds. Of several runs, the least figure counts. A figure may also be "one - another".
TARGETS = [
    ("Inbreeding, 1M: pedigreemm / blupnb", "inbreeding-1M/pedigreemm", "inbreeding-1M/library", ">=", 8),
    ("Inbreeding: 10M / 1M", "inbreeding-10M/library", "inbreeding-1M/library", "<=", 15),
    ("EBV, 1M: CHOLMOD's solving / blupnb", "animal-1M/Matrix:solving", "animal-1M/ebv-library", ">=", 15),
    ("EBV: 10M / 1M", "animal-10M/ebv-library", "animal-1M/ebv-library", "<=", 15),
    ("EBV, 10M, command line: MB", "animal-10M/ebv-command:megabytes", None, "<=", 8000),
    (
        "Exact reliabilities, 100k: blupnb / CHOLMOD's solving",
        "animal-100k/exact-library",
        "animal-100k/Matrix:solving",
        "<=",
        1.5,
    ),
    (
        "Exact reliabilities, 1M: blupnb / CHOLMOD's solving",
        "animal-1M/exact-library",
        "animal-1M/Matrix:solving",
        "<=",
        1.5,
    ),
    ("Exact reliabilities, 1M, command line: MB", "animal-1M/exact-command:megabytes", None, "<=", 8000),
    ("REML, 20k: gremlin / blupnb", "reml-20k/gremlin", "reml-20k/library", ">=", 2),
    ("REML, 100k / one exact fit", "reml-100k/library", "animal-100k/exact-library", "<=", 10),
    ("G: fastest peer / blupnb", "g-complete/NumPy,PLINK-1.9,PLINK-2,gaston", "g-complete/library", ">=", 5),
    ("G, 1% missing: fastest peer / blupnb", "g-missing/NumPy,PLINK-2", "g-missing/library", ">=", 4),
    (
        "G: memory added / (G + twice the .bed)",
        "g-complete/library:added",
        "g-complete/library:allowance",
        "<=",
        1,
    ),
    ("Genomic REML: gaston / blupnb", "genomic-reml/gaston", "genomic-reml/library", ">=", 2),
    ("Genomic REML: rrBLUP / blupnb", "genomic-reml/rrBLUP", "genomic-reml/library", ">=", 8),
    ("Single step, command line: MB", "single-step/command:megabytes", None, "<=", 8000),
    (
        "Single step: iteration / its marker products",
        "single-step/library:iteration",
        "single-step/library:products",
        "<=",
        1.5,
    ),
    ("600 mice: rrBLUP / blupnb", "small-mice/rrBLUP", "small-mice/library", ">=", 2),
    ("Example 3.1: seconds", "small-example/library", None, "<=", 0.05),
    ("Demo / importing its dependencies", "small-demo/command", "small-demo/imports", "<=", 1.5),
    ("Compiling every kernel: seconds", "small-compilation/everything", None, "<=", 15),
    ("Inbreeding, 1M: visPedigree / blupnb", "inbreeding-1M/visPedigree", "inbreeding-1M/library", ">=", 2),
    ("Meiosis: AlphaSimR / blupnb", "meiosis/AlphaSimR", "meiosis/library", ">=", 2),
    ("Meiosis: MB", "meiosis/library:megabytes", None, "<=", 4000),
    ("Genomic REML, 20k: SLEMM / blupnb", "sampled-20k/SLEMM", "sampled-20k/command", ">=", 4),
    ("The same without reliabilities, as SLEMM", "sampled-20k/SLEMM", "sampled-20k/ebv-command", ">=", 4),
    ("Genomic REML, 50k, command line: MB", "sampled-50k/command:megabytes", None, "<=", 8000),
    ("3 traits: MPH / blupnb", "traits-3/MPH", "traits-3/command", ">=", 2),
    ("5 traits / one eigh of G", "traits-5/library", "traits-5/eigh", "<=", 2),
    ("5 traits, 30% missing / one eigh of G", "traits-5-gaps/library", "traits-5/eigh", "<=", 10),
    ("Pedigree REML, 1M / one iterative solve", "sampled-1M/library", "sampled-1M/one-solve", "<=", 60),
    ("Pedigree REML, 1M, command line: MB", "sampled-1M/command:megabytes", None, "<=", 8000),
    (
        "Single-step REML / one iterative solve",
        "sampled-single-step/library",
        "sampled-single-step/one-solve",
        "<=",
        60,
    ),
    ("Single-step REML, command line: MB", "sampled-single-step/command:megabytes", None, "<=", 8000),
    ("64 residual variances: seconds", "reml-classes/library", None, "<=", 1),
    ("Exact reliabilities, 1M: TMB / blupnb", "animal-1M/TMB", "animal-1M/exact-library", ">=", 4),
    (
        "Single step / a pair of marker products",
        "single-step/library",
        "single-step/library:products",
        "<=",
        45,
    ),
    ("Single step: with reliabilities / without", "single-step/approximate", "single-step/library", "<=", 2),
    (
        "Command line less library, 20,000 animals: seconds",
        "reml-20k/command - reml-20k/library",
        None,
        "<=",
        1,
    ),
    ("Two traits: GEMMA / command line", "genomic-two-traits/GEMMA", "genomic-two-traits/command", ">=", 1),
    ("Two factors: glmmTMB / blupnb", "factors-20/glmmTMB", "factors-20/library", ">=", 5),
    ("Spline surface: SpATS / blupnb", "field-spline/SpATS", "field-spline/library", ">=", 3),
    ("AR1 x AR1 / the spline surface", "field-ar1/library", "field-spline/library", "<=", 1),
    (
        "Binary animal model, effective samples a second: blupnb / MCMCglmm",
        "gibbs-binary/library:rate",
        "gibbs-binary/MCMCglmm:rate",
        ">=",
        10,
    ),
    ("Poisson: glmmTMB / blupnb", "laplace-poisson/glmmTMB", "laplace-poisson/library", ">=", 2),
    ("Binomial: glmmTMB / blupnb", "laplace-binomial/glmmTMB", "laplace-binomial/library", ">=", 2),
    ("Marker tests: GEMMA / command line", "marker-tests/GEMMA", "marker-tests/command", ">=", 5),
    ("Contributions, loose limit: ocs-rs / blupnb", "select-loose/ocs-rs", "select-loose/library", ">=", 3),
    ("Contributions, tight limit: ocs-rs / blupnb", "select-tight/ocs-rs", "select-tight/library", ">=", 3),
    ("Contributions, 100,000 candidates: MB", "select-100k/command:megabytes", None, "<=", 8000),
    (
        "BayesC, time for an effective draw: BGLR / blupnb",
        "bayes-c/BGLR:per draw",
        "bayes-c/library:per draw",
        ">=",
        3,
    ),
    (
        "The same, by our processor time",
        "bayes-c/BGLR:per draw",
        "bayes-c/library:processor per draw",
        ">=",
        3,
    ),
    ("BayesC: memory added / the .bed", "bayes-c/library:added", "bayes-c/library:bed", "<=", 2),
    ("Reading 1M rows: blupnb / pandas", "read-1M/library", "read-1M/pandas", "<=", 2),
]
