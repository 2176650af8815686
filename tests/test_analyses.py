"""Small real analyses, edited, interrupted and restarted, against the same cells on a kernel without nbgraph.

Each script in analyses/ has a node called `slow`, and ends in a `report` that defines `result`. With a library that is
not understood, that node runs in each kernel, and only its call of `slow("work", …)` must not.
"""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import eventually

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).parent / "analyses"
STATUS = re.compile(r"(cached|not cached|updated in|ran in|ran again for) .*")
TIMINGS = re.compile(r"(CPU times|Wall time): .*")


class Edit(NamedTuple):
    node: str
    old: str
    new: str


class Plan(NamedTuple):
    needs: str
    above: Edit
    """Made first. It changes what `slow` computes."""
    below: Edit
    """Made after the restart. It changes the result, and must be served from the restored values."""


PLANS = {
    "seaborn_survey": Plan("seaborn", Edit("clean", "< 35", "< 25"), Edit("report", "Tips by", "Share by")),
    "statsmodels_wages": Plan("statsmodels", Edit("features", "0.5", "0.7"), Edit("report", "10]", "20]")),
    "sparse_topics": Plan("scipy", Edit("weigh", "log1p", "sqrt"), Edit("report", "storm", "coach")),
    "networkx_roads": Plan("networkx", Edit("close", ":40", ":15"), Edit("districts", "max(", "min(")),
    "plotly_sales": Plan("plotly", Edit("smooth", "(7)", "(14)"), Edit("style", '"Sales"', '"Orders"')),
    "slider_threshold": Plan("sklearn", Edit("load", "0.1", "0.3"), Edit("report", "scores >", "scores <")),
    "tqdm_simulation": Plan("tqdm", Edit("model", "= 1.0", "= 1.5"), Edit("report", "(100)", "(50)")),
    "logging_import": Plan("logging", Edit("export", "700", "7.50"), Edit("report", "+= am", "-= am")),
    "thread_pool_words": Plan("concurrent", Edit("shards", "% 11", "% 7"), Edit("report", "(2)", "(3)")),
    "timed_search": Plan("sklearn", Edit("plan", "5, 15", "3, 9"), Edit("report", "round(4)", "round(2)")),
    "polars_duckdb_trips": Plan("polars duckdb", Edit("export", "37", "41"), Edit("compare", "desc", "asc")),
    "xarray_climate": Plan("xarray scipy", Edit("calibrate", "1.5", "3"), Edit("report", "max()", "min()")),
    "torch_training": Plan("torch", Edit("optimiser", "0.05", "0.02"), Edit("tune", "(1)", "(3)")),
    "soup_catalogue": Plan("bs4", Edit("clean", ":3", "1:"), Edit("report", "soup.li.", 'soup("li")[2].')),
    "openpyxl_budget": Plan("openpyxl", Edit("fill", "110", "120"), Edit("report", "= 9", "= 11")),
    "numba_orbit": Plan("numba", Edit("rate", "2.5", "2.8"), Edit("report", "0.3, 7", "0.4, 3")),
    "optuna_search": Plan("optuna", Edit("target", "= 2", "= -3"), Edit("report", ", 3)", ", 1)")),
    "xgboost_churn": Plan("xgboost", Edit("data", "0.5", "2"), Edit("report", ":3", "3:5")),
    "lightgbm_churn": Plan("lightgbm", Edit("data", "0.5", "2"), Edit("report", ":3", "3:5")),
    "catboost_churn": Plan("catboost", Edit("data", "0.5", "2"), Edit("report", ":3", "3:5")),
    "keras_curve": Plan("torch", Edit("data", "2 *", "3 *"), Edit("report", ":2", "-2:")),
    "faker_letters": Plan("faker", Edit("people", "(3)", "(4)"), Edit("templates", '"!"', '"?"')),
    "pint_fuel": Plan("pint", Edit("define", "50", "60"), Edit("report", "mile", "yard")),
    "shapely_districts": Plan("geopandas", Edit("export", "30", "15"), Edit("report", "5, 0", "4, 0")),
    "mpmath_series": Plan("mpmath", Edit("precision", "30", "45"), Edit("report", "sqrt", "cbrt")),
}


def cells_of(name):
    """By node name, with the magics that the percent format keeps in comments."""
    sources = re.split(r"(?m)^# %%\n", (SCRIPTS / f"{name}.py").read_text())[1:]
    sources = [re.sub(r"(?m)^# %%", "%%", source).strip() for source in sources]
    return {source.split()[1]: source for source in sources}


def edited(cells, edit):
    assert cells[edit.node].count(edit.old) == 1
    return cells | {edit.node: cells[edit.node].replace(edit.old, edit.new)}


def run(notebook, source):
    """The harness cannot count the runs of a body that is a cell magic, so the count goes inside it."""
    notebook.run(source.replace("%%time\n", f"%%time\ntick({source.split()[1]!r})\n"))


def run_all(notebook, cells):
    for source in cells.values():
        run(notebook, source)
    return notebook


def interrupt_the_work(notebook, source):
    header, _, body = source.partition("\n")
    name = header.split()[1]
    notebook.ask("stalls.append(2)")
    notebook.cells[name] = f"{header}\ntick({name!r})\n{body}"
    sent = notebook.send(notebook.cells[name], name)
    eventually(lambda: "work" in notebook.take_ran())
    notebook.manager.interrupt_kernel()
    assert "KeyboardInterrupt" in notebook.wait(sent).error


def seen(notebook):
    """The result, and each cell's text without nbgraph's own line, timings, or what a `\\r` has covered."""
    texts = {}
    for name in notebook.cells:
        lines = (line.rstrip("\r").rpartition("\r")[2].rstrip() for line in notebook.shown(name).split("\n"))
        texts[name] = [TIMINGS.sub(r"\1", line) for line in lines if line and not STATUS.fullmatch(line)]
    return {"result": notebook["result"], **texts}


@pytest.fixture(autouse=True)
def compile_libraries_once(monkeypatch):
    """Most of the time here goes into imports, on four kernels for each analysis."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture
def clean_run(open_notebook, tmp_path):
    numbers = itertools.count()

    def from_scratch(cells):
        plain = open_notebook(extension=False, root=tmp_path / f"clean{next(numbers)}")
        found = seen(run_all(plain, cells))
        plain.stop()
        return found

    return from_scratch


def test_every_script_has_a_plan():
    assert {path.stem for path in SCRIPTS.glob("*.py")} == PLANS.keys()


@pytest.mark.parametrize("name", PLANS)
def test_edits_and_a_restart_equal_a_clean_run(name, notebook, clean_run):
    needs, above, below = PLANS[name]
    for package in needs.split():
        pytest.importorskip(package)
    cells = cells_of(name)
    work = "work" if 'slow("work"' in "".join(cells.values()) else "slow"
    first = run_all(notebook, cells)["result"]

    cells = edited(cells, above)
    if work == "work":
        interrupt_the_work(notebook, cells[above.node])
    run(notebook, cells[above.node])
    ran = notebook.ran
    notebook.ask("%graph run")
    assert (ran + notebook.ran).count(work) == 1
    expected = clean_run(cells)
    assert expected["result"] != first
    assert seen(notebook) == expected

    notebook.restart()
    assert work not in notebook.ran
    assert seen(notebook) == expected

    cells = edited(cells, below)
    run(notebook, cells[below.node])
    assert work not in notebook.ran
    assert notebook["result"] != expected["result"]
    assert seen(notebook) == clean_run(cells)
    assert set(notebook.states.values()) == {"fresh"}


def test_a_drag_updates_the_report_and_not_the_fit(notebook, clean_run):
    pytest.importorskip("sklearn")
    cells = cells_of("slider_threshold")
    expected = clean_run(edited(cells, Edit("control", "0.5", "0.8")))["result"]
    assert run_all(notebook, cells)["result"] != expected

    drag = {"method": "update", "state": {"value": 0.8}, "buffer_paths": []}
    message = notebook.client.session.msg("comm_msg", {"comm_id": notebook["threshold.model_id"], "data": drag})
    notebook.client.shell_channel.send(message)
    eventually(lambda: notebook["result"] == expected)
    assert notebook.take_ran() == ["report"]

    notebook.run(cells["control"])
    assert notebook["threshold.value, result"] == (0.8, expected)
