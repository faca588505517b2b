"""Files that could be misread without a word: each gives the right value, or an error that names the cause."""

import datetime
import zipfile
from dataclasses import replace
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import blupnb as bl
from blupnb.data.tables.outliers import screen_trait
from blupnb.data.tables.table import read_table
from blupnb.data.tables.text import text_rows
from blupnb.data.tables.writing import SHEET_ROWS, write_table, write_workbook

CLEAN = "id,sire,dam / a,0,0 / b,0,0 / c,a,b / d,a,b / e,c,d / f,e,d"
RECORDS = "id,y / c,10 / d,12 / e,9 / f,15"
FAM = "1 a 0 0 0 -9 / 2 b 0 0 0 -9 / 3 c a b 0 -9 / 4 d a b 0 -9 / 5 e c d 0 -9 / 6 f e d 0 -9"
NUMBERED = "ID,Name,Father,Mother / 1,a,0,0 / 2,b,0,0 / 3,c,a,b / 4,d,a,b / 5,e,c,d / 6,f,e,d"
VARIANCES = {"additive": 1, "residual": 2}


@pytest.fixture
def file(tmp_path):
    def write(text, name="p.csv"):
        (tmp_path / name).write_text(text.replace(" / ", "\n") + "\n", "utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def ebv_of_f(file):
    def fit(pedigree, records=RECORDS):
        found = bl.blup("y ~ additive(id)", file(records, "r.txt"), pedigree=pedigree, variances=VARIANCES)
        return round(found.ebv.ebv["f"], 6)

    return fit


def relationship(pedigree, one, other):
    return bl.a_matrix(pedigree).loc[one, other]


def test_w1_a_plink_file_as_the_pedigree(file, ebv_of_f):
    assert ebv_of_f(file(FAM, "p.fam")) == 0.719684
    assert ebv_of_f(file("#FID IID PAT MAT SEX PHENO / " + FAM, "p.psam")) == 0.719684
    with pytest.raises(bl.InputError, match=r"found in the column 'column 2'.*columns="):
        bl.Pedigree(file(FAM, "p.txt"))
    assert ebv_of_f(bl.Pedigree(file(FAM, "p.txt"), columns=["family", "id", "sire", "dam"])) == 0.719684


def test_w1_ids_that_repeat_across_families(file):
    trios = " / ".join(f"{family} {row} 0 -9" for family in "XY" for row in ["1 0 0", "2 0 0", "3 1 2"])
    pedigree = bl.Pedigree(file(trios, "p.fam"))
    assert (relationship(pedigree, "X_3", "X_1"), relationship(pedigree, "X_3", "Y_3")) == (0.5, 0)


def test_w2_a_row_number_as_the_id(file):
    for source in (file(NUMBERED), pd.read_csv(file(NUMBERED))):
        with pytest.raises(bl.InputError, match="found in the column 'Name', and not in 'ID'"):
            bl.Pedigree(source)
        assert relationship(bl.Pedigree(source, columns=["Name", "Father", "Mother"]), "f", "f") == 1.375
        assert len(bl.Pedigree(source, columns=["ID", "Father", "Mother"])) == 11


def test_w2_progeny_alone_pass_beside_a_row_number():
    rng = np.random.default_rng(1)
    trial = pd.DataFrame({"plot": range(1, 501), "id": range(1001, 1501)})
    trial = trial.assign(sire=rng.integers(1, 6, 500), dam=rng.integers(6, 60, 500))
    assert bl.Pedigree(trial).generation.max() == 1


def test_w3_groups_numbered_after_the_animals(file):
    path = file("1 7 8 3 / 2 7 8 3 / 3 1 2 1 / 4 1 2 1 / 5 3 4 1 / 6 5 4 1", "p.txt")
    with pytest.raises(bl.InputError, match=r"7, 8.*unknown=\['7', '8'\] or groups="):
        bl.Pedigree(path)
    assert relationship(bl.Pedigree(path, unknown=[7, 8]), "6", "6") == 1.375
    assert list(bl.Pedigree(path, groups=[7, 8]).ids) == list("123456")
    assert relationship(bl.Pedigree(path, founders=[7, 8]), "1", "2") == 0.5


@pytest.mark.parametrize("code", ["OP", "open pollinated", "Bulk", "natural"])
def test_w3_open_pollination(file, code):
    path = file(f"id,female,male / t1,M1,{code} / t2,M2,{code} / t3,M3,{code} / t4,t1,{code}")
    with pytest.raises(bl.InputError, match=rf"unknown=\['{code}'\]"):
        bl.Pedigree(path)
    assert relationship(bl.Pedigree(path, unknown=code), "t1", "t2") == 0
    assert relationship(bl.Pedigree(path, founders=code), "t1", "t2") == 0.25


def test_w3_codes_of_any_spelling_in_a_larger_pedigree():
    base = [(f"A{n}", "B70", "B71") for n in range(30)]
    later = [(f"C{n}", f"A{n}", f"A{n + 15}") for n in range(15)]
    with pytest.raises(bl.InputError, match="full sibs among the parents: B70, B71"):
        bl.Pedigree(pd.DataFrame(base + later))
    cows = [(f"A{n}", "B70", None) for n in range(12)] + [(f"C{n}", "B70", f"A{n}") for n in range(12)]
    with pytest.raises(bl.InputError, match="mated to their own offspring: B70"):
        bl.Pedigree(pd.DataFrame(cows))


@pytest.mark.parametrize("bull", ["Rex", "S1", "9000"])
def test_w3_real_parents_without_a_row_pass(bull):
    daughters = [(str(n), bull, str(n + 500)) for n in range(1, 301)]
    calves = [(str(n + 1000), "9001", str(n)) for n in range(1, 301)]
    assert relationship(bl.Pedigree(pd.DataFrame(daughters + calves)).prune(["1", "2"]), "1", "2") == 0.25
    one_cross = pd.DataFrame({"id": range(1, 201), "sire": 201, "dam": 202})
    assert relationship(bl.Pedigree(one_cross), 1, 2) == 0.5


def test_every_shared_pedigree_passes(acceptance):
    options = {"immigrants": {"groups": ["local", "immigrant"]}, "potato": {"selfing": True}}
    paths = [
        *acceptance.glob("*/pedigree.csv"),
        *acceptance.glob("*/*.fam"),
        acceptance / "trials/globulus.csv",
    ]
    assert len(paths) > 10
    for path in paths:
        assert not bl.check_pedigree(path, **options.get(path.parent.name, {})).faults, path


@pytest.mark.parametrize(
    "records",
    [
        '"y" "pen" / "c" 10 "x" / "d" 12 "x" / "e" 9 "z" / "f" 15 "z"',
        "y\tsex / c\t10\tmale / d\t12\tfemale / e\t9\tmale / f\t15\tmale",
        '"y" / "c" 10 / "d" 12 / "e" 9 / "f" 15',
        '"id" "y" / "7" "c" 10 / "8" "d" 12 / "11" "e" 9 / "12" "f" 15',
        "Weights, autumn / id,y, / c,10, / d,12, / e,9, / f,15,",
    ],
)
def test_w4_a_header_one_field_short(file, ebv_of_f, records):
    assert len(bl.read_records(file(records, "r.txt"))) == 4
    assert ebv_of_f(file(CLEAN), records) == 0.719684


def test_w4_row_names_that_are_numbers_or_a_pedigree(file, ebv_of_f):
    path = file('"y" "pen" / "103" 10 "x" / "104" 12 "x"')
    assert "id" not in bl.read_records(path)
    assert list(bl.read_records(path, columns=["id", "y", "pen"])["id"]) == ["103", "104"]
    assert ebv_of_f(file(CLEAN.removeprefix("id,"))) == 0.719684


def workbook(path, rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_w5_merged_cells(tmp_path):
    rows = [["Herd book"], ["id", "sire", "dam"], ["c1", "S1", "D1"], ["c2", None, "D2"], ["c3", None, "D3"]]
    path = workbook(tmp_path / "p.xlsx", [*rows, ["c4", None, "D4"]], "A1:C1", "B3:B5")
    assert [relationship(path, "c1", calf) for calf in ("c2", "c3", "c4")] == [0.25, 0.25, 0]


def test_w5_merged_cells_in_opendocument(tmp_path):
    def save(span):
        cell = '<table:table-cell office:value-type="string" {}><text:p>{}</text:p></table:table-cell>'.format
        rows = [cell("", "id") + cell("", "sire"), cell("", "c1") + cell(span, "S1")]
        table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        with zipfile.ZipFile(tmp_path / "p.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            archive.writestr("content.xml", f'<table:table table:name="herd">{table}</table:table>')
        return tmp_path / "p.ods"

    assert relationship(save('table:number-rows-spanned="1"'), "c1", "S1") == 0.5
    with pytest.raises(bl.InputError, match="merged over rows"):
        bl.Pedigree(save('table:number-rows-spanned="3"'))


def dated_records(folder):
    born = [datetime.date(2020, 1, day) for day in (1, 2, 13, 1)]
    frame = pd.DataFrame({"id": list("cdef"), "y": [10, 12, 9, 15], "born": born})
    frame.to_excel(folder / "r.xlsx", index=False)
    frame.to_parquet(folder / "r.parquet")
    frame.to_csv(folder / "iso.csv", index=False)
    frame.assign(born=[f"{day:%d/%m/%Y}" for day in born]).to_csv(folder / "uk.csv", index=False)
    frame.assign(born=[f"{day:%d} Jan 2020" for day in born]).to_csv(folder / "words.csv", index=False)
    files = [folder / name for name in ("r.xlsx", "r.parquet", "iso.csv", "uk.csv", "words.csv")]
    return [frame, frame.astype({"born": "datetime64[ns]"}), *files, *map(bl.read_records, files)]


def test_w6_dates_are_known_in_every_container(tmp_path):
    for source in dated_records(tmp_path):
        table = read_table(source)
        assert [table.holds_dates(name) for name in table.columns] == [False, False, True]
        assert list(table.levels("born")[0]) == [0, 1, 2, 0]
    assert not read_table(pd.DataFrame({"plot": ["1-2-10", "1-3-11"]})).holds_dates("plot")


@pytest.mark.parametrize(
    ("kind", "spell", "first"),
    [
        (pa.decimal128(38, 10), Decimal, 10),
        (pa.binary(), b"%d".__mod__, 1),
        (pa.uint64(), int, 840003123456789001),
        (pa.uint64(), int, 2**63),
    ],
)
def test_w7_parquet_ids(tmp_path, kind, spell, first):
    a, b, c = (spell(first + n) for n in range(3))
    columns = {"id": [a, b, c], "sire": [spell(0), None, a], "dam": [None, spell(0), b]}
    parquet.write_table(
        pa.table({name: pa.array(ids, kind) for name, ids in columns.items()}), tmp_path / "p.parquet"
    )
    pedigree = bl.Pedigree(tmp_path / "p.parquet")
    written = [str(first + n) for n in range(3)]
    assert (list(map(str, pedigree.ids)), list(pedigree.sire), list(pedigree.dam)) == (
        written,
        [-1, -1, 0],
        [-1, -1, 1],
    )
    assert list(bl.read_records(tmp_path / "p.parquet")["id"]) == written


@pytest.mark.parametrize(
    "header", ["GID,Parent1,Parent2", "Line,Female parent,Male parent", "Cross,Par1,Par2"]
)
def test_f8_a_plant_breeders_header(file, ebv_of_f, header):
    assert ebv_of_f(file(CLEAN.replace("id,sire,dam", header))) == 0.719684


def test_f8_p1_and_p2_may_be_animals(file):
    assert list(bl.Pedigree(file("Line,P1,P2 / L3,L1,L2")).ids) == ["L1", "L2", "L3"]
    assert "X1" in bl.Pedigree(file("X1,P1,P2 / X2,P3,P4")).ids


def test_f8_remarks_beside_genotypes_or_a_matrix(tmp_path):
    calls = pd.DataFrame({"m1": [0, 1, 2], "m2": [2, 0, 1]}, pd.Index(list("abc"), name="id"))
    matrix = pd.DataFrame(np.eye(3) * 0.75 + 0.25, calls.index, list("abc"))
    for remarks in (["rerun, twice", None, "ok"], None):
        for name, save in [("g.csv", pd.DataFrame.to_csv), ("g.xlsx", pd.DataFrame.to_excel)]:
            save(calls.assign(Remarks=remarks), tmp_path / name)
            assert bl.read_genotypes(tmp_path / name).to_frame().to_dict() == calls.to_dict()
            save(matrix.assign(Remarks=remarks), tmp_path / name)
            np.testing.assert_allclose(bl.from_matrix(tmp_path / name).diagonal(), 1)
        assert bl.Genotypes(calls.assign(Notes=remarks)).to_frame().to_dict() == calls.to_dict()
    calls.assign(note=[1, 1, 0]).to_csv(tmp_path / "g.csv")
    assert list(bl.read_genotypes(tmp_path / "g.csv").to_frame()) == ["m1", "m2", "note"]


def test_rows_as_text_and_an_open_quotation_mark(file):
    rows = text_rows(file("[Header] / m1,m2 / a,AA,AB / # rerun / b,BB,"), "utf-8", skip=1)
    [(lines, cells)] = rows.batches
    assert (rows.above, lines, cells.to_pylist()) == (
        (["m1", "m2"],),
        [3, 5],
        ["a", "AA", "AB", "b", "BB", ""],
    )
    with pytest.raises(bl.InputError, match="line 3 has a quotation mark"):
        bl.read_genotypes(file('id,m1,m2 / a,0,1 / "b,1,1 / c,2,1 / d,0,0'))


@pytest.mark.parametrize("spelling", ["größe", "gro\u0308ße"])
def test_c4_accents(file, spelling):
    assert list(read_table(file(f"id,{spelling} / a,1 / b,2")).numbers("größe")) == [1, 2]


WEIGHTS = np.random.default_rng(1).normal(40, 4, 1500).round(1)


def screened(values, outliers=None):
    table = replace(read_table(pd.DataFrame({"y": values})), outliers=outliers)
    return screen_trait(table, "y", table.numbers("y"))


@pytest.mark.parametrize(
    "wrong",
    [[412], [-400], [412, 395, -400], [-1] * 45, [0] * 45, [0], [-999] * 3, [-9, -999, 412], [888] * 45],
)
def test_w11_slips_and_codes(wrong):
    values = np.r_[wrong, WEIGHTS[len(wrong) :]]
    with pytest.raises(bl.InputError, match=r"row [0-2].*outliers='keep'"):
        screened(values)
    kept, notes = screened(values, "keep")
    assert list(kept) == list(values)
    assert notes[0].startswith("Kept as asked")
    dropped, notes = screened(values, "drop")
    np.testing.assert_array_equal(dropped, np.where(np.arange(1500) < len(wrong), np.nan, values))
    assert f"row 0 ({wrong[0]})" in notes[0]


@pytest.mark.parametrize(
    "trait",
    [
        WEIGHTS / 4 - 7,
        (WEIGHTS - 40) / 3.7 + np.arange(1500) / 1e5,
        np.random.default_rng(2).geometric(0.2, 1500) - 1,
    ],
)
def test_w11_a_code_close_to_the_records(trait):
    with pytest.raises(bl.InputError, match=r"missing=\{'y': -1\}"):
        screened(np.r_[[-1] * 45, trait[45:]])


def test_w6_dates_are_refused_by_a_model(tmp_path, file):
    pedigree = bl.Pedigree(file(CLEAN))
    for source in dated_records(tmp_path):
        with pytest.raises(bl.InputError, match=r"holds dates.*C\(born\)"):
            bl.blup("y ~ born + additive(id)", source, pedigree=pedigree, variances=VARIANCES)


@pytest.mark.parametrize("wrong", [[412], [-1] * 9, [-999] * 9])
def test_w11_a_fit_that_drops_them_is_the_fit_without_them(wrong):
    records = pd.DataFrame({"gen": np.arange(300) % 30, "y": np.r_[wrong, WEIGHTS[len(wrong) : 300]]})

    def fit(records, **options):
        return bl.blup("y ~ (1|gen)", records, variances={"gen": 4, "residual": 12}, **options)

    with pytest.raises(bl.InputError, match=r"row 0.*outliers="):
        fit(records)
    dropped = fit(records, outliers="drop")
    pd.testing.assert_frame_equal(dropped.ebv, fit(records[len(wrong) :]).ebv)
    assert f"row 0 ({wrong[0]})" in str(dropped.summary())
    assert abs(fit(records, outliers="keep").ebv.ebv - dropped.ebv.ebv).max() > 1


def test_w11_lesser_outliers_are_listed_and_options_checked():
    values, notes = screened(np.r_[66, WEIGHTS[1:]])
    assert (values[0], notes) == (66, ["Unusually far from the mean of y, and kept: row 0 (66)."])
    with pytest.raises(bl.InputError, match="'keep' or 'drop'"):
        screened(WEIGHTS, "ignore")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [200, 5000])
def test_w11_skewed_traits_counts_and_scores_pass(size):
    rng = np.random.default_rng(size)
    skewed = rng.lognormal(0, 1.5, size)
    traits = [
        skewed,
        -skewed,
        (skewed - skewed.mean()) / skewed.std(),
        rng.poisson(skewed),
        rng.poisson(0.1, size),
    ]
    traits += [
        rng.random(size) < 0.02,
        100 * rng.integers(2, size=size),
        rng.integers(-2, 3, size),
        np.zeros(size),
    ]
    traits += [rng.gamma(2, 3, size) * rng.integers(2, size=size), rng.normal(10 * rng.integers(1, 4, size))]
    for trait in traits:
        assert list(screened(trait)[0]) == list(trait)


def test_every_shared_trait_passes(acceptance):
    paths = [path for path in acceptance.glob("*/*.csv") if path.name != "pedigree.csv"]
    checked = 0
    for path in [*paths, acceptance / "trials/barrero_maize.csv.gz"]:
        table = read_table(path)
        for name in pd.read_csv(path).select_dtypes("number"):
            values = table.numbers(name)
            np.testing.assert_array_equal(screen_trait(table, name, values)[0], values)
            checked += 1
    assert checked > 100


IDS = [
    "007",
    "7",
    "840003123456789001",
    "=3",
    "'=3",
    "''=3",
    "{=3}",
    "-5",
    "@x",
    "1e5",
    "# 1",
    "TRUE",
    "http://a.b",
]


def test_our_files_give_back_the_same_ids(tmp_path):
    calls = pd.DataFrame({"m1": np.arange(len(IDS)) % 3, "m2": 1}, pd.Index(IDS, name="id"))
    pedigree = pd.DataFrame({"id": IDS, "sire": [None, *IDS[:-1]], "dam": None}).set_index("id")
    for path, save in [
        (tmp_path / "t.csv", write_table),
        (tmp_path / "t.xlsx", lambda frame, path: write_workbook({"sheet": frame}, path)),
    ]:
        save(calls, path)
        assert list(bl.read_records(path)["id"]) == list(bl.read_genotypes(path).ids) == IDS
        save(pedigree, path)
        assert (list(bl.Pedigree(path).ids), list(bl.Pedigree(path).sire)) == (
            IDS,
            list(range(-1, len(IDS) - 1)),
        )


def test_an_apostrophe_in_someone_elses_file_is_kept(file):
    assert list(bl.Pedigree(file("id,sire,dam / =3,0,0 / '=3,0,0 / c,'=3,0")).sire) == [-1, -1, 1]


def test_a_workbook_keeps_ids_as_text_and_numbers_as_numbers(tmp_path):
    ebv = pd.DataFrame({"ebv": np.linspace(-1, 1, len(IDS))}, pd.Index(IDS, name="id"))
    other = pd.DataFrame({"tag": [840003123456789001, 7], "=y": [np.nan, np.inf], "ok": [True, False]})
    write_workbook({"ebv": ebv, "other": other}, tmp_path / "results.xlsx")
    book = openpyxl.load_workbook(tmp_path / "results.xlsx")
    assert [(cell.value, cell.data_type, cell.number_format) for cell in book["ebv"]["A"][1:]] == [
        (i, "s", "@") for i in IDS
    ]
    np.testing.assert_allclose([cell.value for cell in book["ebv"]["B"][1:]], ebv.ebv, rtol=1e-15)
    assert list(book["other"].values) == [
        ("tag", "=y", "ok"),
        ("840003123456789001", None, True),
        ("7", "inf", False),
    ]
    write_workbook({"rep:block": ebv, "x" * 40: ebv, "x" * 41: ebv}, tmp_path / "names.xlsx")
    assert openpyxl.load_workbook(tmp_path / "names.xlsx").sheetnames == [
        "rep_block 1",
        "x" * 27 + " 2",
        "x" * 27 + " 3",
    ]
    with pytest.raises(bl.InputError, match="no room"):
        write_workbook({"ebv": pd.DataFrame(index=range(SHEET_ROWS))}, tmp_path / "large.xlsx")
    assert not (tmp_path / "large.xlsx").exists()


@pytest.mark.parametrize(
    "footer",
    ["Mean,{mean:.1f}", "grand mean,{mean:.0f}", "TOTAL,{total:.1f}", "Average:,{mean:.3f}\nLSD,1.2"],
)
def test_a_row_of_means_or_totals_is_not_fitted_as_a_line(footer, tmp_path):
    yields = np.random.default_rng(1).normal(50, 4, 40).round(1)
    plots = pd.DataFrame({"line": [f"L{plot // 2}" for plot in range(40)], "y": yields})
    path = tmp_path / "trial.csv"
    path.write_text(plots.to_csv(index=False) + footer.format(mean=yields.mean(), total=yields.sum()) + "\n")
    with pytest.raises(bl.InputError, match=r"line 42: the row .* sums up y"):
        bl.blup("y ~ (1|line)", path, h2=0.5, outliers="keep")


def test_a_level_called_average_is_an_ordinary_level():
    plots = pd.DataFrame(
        {"line": list("aabbccdd"), "soil": ["poor", "average"] * 4, "y": [1, 3, 2, 6, 4, 7, 5, 4]}
    )
    assert len(bl.blup("y ~ soil + (1|line)", plots, h2=0.5).residuals) == 8
