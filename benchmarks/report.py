"""The results as tables, for the screen and for the site's page."""

import csv
import io
import json
import operator
import os
import platform
import re
from datetime import date
from importlib.metadata import version
from pathlib import Path

import psutil

from .jobs import TARGETS, jobs

PAGE = Path(__file__).parents[1] / "nbs" / "guide" / "60_speed.ipynb"
# Our run that does the same work as a peer, where it is not the job's first.
SET_AGAINST = {"GEMMA": "command", "SLEMM": "command", "MPH": "command", "TMB": "exact-library"}


def machine(threads):
    """The hardware and our own versions, in a line."""
    cpus = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpus.read_text()) if cpus.exists() else None
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("blupnb", "numpy", "scipy", "pandas", "numba")
    )
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}; {threads} threads; "
        f"Python {platform.python_version()}, {packages}; {date.today()}"
    )


def _number(value):
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _figure(results, name):
    """The least of the figures named, and whether it is only a lower bound; None if there is none."""
    if " - " in name:
        first, second = (_figure(results, part) for part in name.split(" - "))
        return first and second and (first[0] - second[0], False)
    job, runs, field = re.fullmatch(r"(.*)/([^:]*):?(.*)", name).groups()
    found = (results.get(job, {}).get(run, {}) for run in runs.split(","))
    figures = [
        (run[field or "seconds"], run["status"] == "stopped")
        for run in found
        if (field or "seconds") in run and run["status"] != "disagrees"
    ]
    return min(figures, default=None)


def targets(results):
    """A row for each target. A stopped peer gives a bound, which can show a target met but not missed."""
    rows = [["target", "wanted", "measured", "verdict"]]
    for label, above, below, sign, bound in TARGETS:
        top, bottom = _figure(results, above), _figure(results, below) if below else (1, False)
        measured, verdict = "", "not measured"
        if top and bottom:
            value, stopped = top[0] / bottom[0], top[1] or bottom[1]
            measured = "> " * top[1] + "< " * bottom[1] + _number(value)
            met = {">=": operator.ge, "<=": operator.le}[sign](value, bound)
            verdict = "met" if met else "undecided" if stopped else "missed"
        rows.append([label, f"{'at least' if sign == '>=' else 'at most'} {bound}", measured, verdict])
    return rows


def timings(results):
    """A row for each run. A peer's `ratio` is its time over that of the library, or the command for a program."""
    rows = [["job", "title", "run", "status", "seconds", "megabytes", "ratio", "difference", "version"]]
    for name, job in jobs().items():
        done = {run: results[name][run] for run in job.runs if run in results.get(name, {})}
        for run, measured in done.items():
            ours = done.get(SET_AGAINST.get(run, next(iter(job.runs))), {}).get("seconds")
            figures = dict(measured)
            if job.runs[run].limit and ours and "seconds" in measured:
                figures["ratio"] = measured["seconds"] / ours
            shown = [_number(figures[key]) if key in figures else "" for key in rows[0][4:7]]
            gap = f"{measured['difference']:.0e}" if "difference" in measured else ""
            rows.append([name, job.title, run, measured["status"], *shown, gap, measured.get("version", "")])
    return rows


def show(rows):
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print()


def _text(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def write_page(results):
    """Put the results in the notebook's data cells, run it, and store its outputs."""
    import nbclient
    import nbformat

    machines = sorted({run["machine"] for job in results.values() for run in job.values()})
    if any(run["ready-made"] for job in results.values() for run in job.values()):
        machines.append(
            "The large populations were given with --data. The command's own have the same structure."
        )
    rows = timings(results)
    wide = [row[:6] for row in rows if row[0].startswith("wide-") or row is rows[0]]
    tables = {
        "MACHINES": "".join(line.replace("; Python", ";\nPython") + "\n" for line in machines),
        "TARGETS": _text(targets(results)),
        "TIMINGS": _text([row[1:] for row in rows if not row[0].startswith("wide-")]),
        "WIDER": _text([row[1:] for row in wide]),
    }
    notebook = nbformat.read(PAGE, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for name, text in tables.items():
        (cell,) = (cell for cell in code if f'{name} = """' in cell.source)
        cell.source = re.sub(f'(?s){name} = """.*?"""', f'{name} = """\n{text}"""', cell.source)
    quiet = ["--log-level=ERROR"]
    nbclient.NotebookClient(
        notebook, record_timing=False, coalesce_streams=True, extra_arguments=quiet
    ).execute()
    notebook.metadata.pop("language_info")
    for cell in code:
        for part in [cell, *(output for output in cell.outputs if "execution_count" in output)]:
            part["execution_count"] = None
    stored = json.loads(nbformat.writes(notebook))
    PAGE.write_text(json.dumps(stored, indent=1, sort_keys=True, ensure_ascii=False) + "\n", encoding="utf-8")
