import resource
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from support import cli, load
from support.browser import chromium
from support.servers import eventually

import rankhouse
from rankhouse.flows.wording import name_ranks
from rankhouse.report import render_report
from rankhouse.synthetic import Cluster, write_cluster, write_data_pipeline, write_msprof_cluster

HOSTILE = "</script><img src=x onerror=window.hit=1><b>%{x}</b><!--&lt;"
SMALL = Cluster(ranks=2, steps=2, layers=1)
RULE = f"""-- title: {HOSTILE}
-- needs: kernel_details
-- advice: {HOSTILE}
SELECT capture, 1e9 AS cost_ns, '{HOSTILE} on ' || rank AS evidence
FROM kernel_details
GROUP BY capture, rank
"""
PARTS = ("preparing", "computing", "exposed communication", "free", "tail")


def edit(folder, statement, *parameters):
    for path in folder.rglob("ascend_pytorch_profiler*.db"):
        with closing(sqlite3.connect(path)) as db, db:
            assert db.execute(statement, parameters).rowcount


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    source = root / "in"
    faults = {"slow_compute": {5: 1.4}, "slow_link": {(6, 7): 2.5}}
    write_cluster(source / "wide", replace(SMALL, ranks=72, steps=1, **faults))
    write_cluster(source / "twice/first", SMALL)
    write_cluster(source / "twice/second", replace(SMALL, start_ns=SMALL.start_ns + 10**13))
    write_cluster(source / "ahead", replace(SMALL, steps=1))
    edit(source / "ahead", "UPDATE STEP_TIME SET endNs = endNs - 5000000")
    write_msprof_cluster(source / "msprof", ranks=4, load={3: 1.4})
    write_data_pipeline(source / "queues", ranks=2, starved=(1,))
    write_cluster(source / "broken", SMALL)
    for path in (source / "broken").rglob("*.db"):
        path.write_bytes(b"not a database" * 100)
    load(source, root / "wh", job_depth=1)
    return root / "wh"


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


class Page:
    def __init__(self, browser, path):
        self.run = browser.execute_script
        browser.get(path.as_uri())
        # The page's policy blocks requests, and each one blocked is a message on the console.
        assert browser.get_log("browser") == []
        assert self.run("return performance.getEntriesByType('resource')") == []
        assert not {"None", "nan", "NaN", "nan%", "undefined"} & set(self.text("main").split())

    def text(self, selector):
        script = "return document.querySelector(arguments[0]).textContent"
        return " ".join(self.run(script, selector).split())

    def count(self, selector):
        return self.run("return document.querySelectorAll(arguments[0]).length", selector)

    def charts(self):
        """The names of the charts, each of which must show some marks."""
        ids = self.run("return [...document.querySelectorAll('.chart')].map(chart => chart.id)")
        for chart in ids:
            assert self.count(f"#{chart} .cartesianlayer :is(.point, .js-line, image)"), chart
        return " ".join(chart.removeprefix("chart-") for chart in ids)

    def traces(self, chart):
        traces = self.run(f"return document.getElementById('chart-{chart}').data")
        return {trace["name"]: trace for trace in traces}


@pytest.fixture
def report(browser, tmp_path):
    def show(warehouse, job):
        path = tmp_path / "report.html"
        with closing(rankhouse.connect(warehouse)) as db:
            path.write_text(render_report(db, job), encoding="utf-8")
        return Page(browser, path)

    return show


def test_qwen3_shows_stage_imbalance_vendor_ranks_and_its_mfu(report, real_warehouse):
    page = report(real_warehouse, "qwen3")
    assert page.charts() == "steps waits links mfu"
    assert "stages are uneven, with more work on ranks 2, 3" in page.text("#verdict")
    labels = page.traces("steps")["computing"]["y"]
    assert labels == ["rank 0", "rank 1 (vendor)", "rank 2", "rank 3 (vendor)"]
    assert page.traces("mfu")["matmul MFU"]["x"] == pytest.approx([69.0, 56.4], abs=0.05)
    assert "aic_metrics=AiCMetrics.ArithmeticUtilization" in page.text("#utilisation")
    assert "has no kernels" in page.text("#unchecked")
    assert "needs ProfilerActivity.CPU" in page.text("#unchecked")


def test_a_straggler_that_was_not_profiled_is_named(report, real_warehouse):
    page = report(real_warehouse, "db-level1")
    assert page.charts() == "steps waits links mfu"
    assert "held up by rank 6 (not profiled" in page.text("#verdict")
    assert "rank 6 (not profiled)" in page.text("#chart-waits")
    assert "2 of 8 expected. There is no data from ranks 2-7" in page.text("#unchecked")


def test_level_0_says_why_it_has_no_links_or_mfu(report, real_warehouse):
    page = report(real_warehouse, "text-level0")
    assert page.charts() == "steps waits"
    assert "There is no MFU" in page.text("#utilisation")
    assert "Links: they need profiler level 1" in page.text("#unchecked")


def test_the_parts_drawn_add_up_to_the_step_with_a_negative_tail(report, generated):
    traces = report(generated, "ahead").traces("steps")
    with closing(rankhouse.connect(generated)) as db:
        query = "SELECT duration_ns / 1e6 FROM steps WHERE job = 'ahead' ORDER BY rank"
        marked_ms = [ms for (ms,) in db.execute(query).fetchall()]
    drawn_ms = [sum(traces[part]["x"][rank] for part in PARTS) for rank in (0, 1)]
    assert drawn_ms == pytest.approx(marked_ms)
    assert max(traces["tail"]["x"]) < -4


def test_many_ranks_become_dots_and_blocks_that_keep_the_faults(report, generated):
    page = report(generated, "wide")
    assert page.charts() == "steps waits links mfu"
    computing = page.traces("steps")["computing"]
    assert computing["mode"] == "markers"
    assert max(zip(computing["y"], computing["x"], strict=True))[1] == 5
    cells = page.traces("links")["links"]["z"]
    assert len(cells) == 36  # blocks of two ranks
    assert cells[3][3] == pytest.approx(100 / 2.5, abs=2)
    assert "rank 5 (slower kernels" in page.text("#verdict")
    assert "Link 6 → 7" in page.text("#verdict")


def test_msprof_shows_its_fops(report, generated):
    page = report(generated, "msprof")
    assert page.charts() == "steps mfu fops"
    assert "Rank 3 has the most" in page.text("#utilisation")


def test_a_data_pipeline_alone_shows_only_its_queues(report, generated):
    page = report(generated, "queues")
    assert page.charts() == "queues"
    assert "waits for its input on rank 1: look at data processing" in page.text("#verdict")
    assert "90 of 100" in page.text("#input")


def test_a_job_that_failed_shows_its_errors_and_no_chart(report, generated):
    page = report(generated, "broken")
    assert page.charts() == ""
    assert "No capture of this run could be loaded" in page.text("#verdict")
    assert "0 of 2 expected; 2 failed" in page.text("#unchecked")
    assert "ascend_pytorch_profiler_0.db" in page.text("#unchecked")


def test_names_from_the_data_stay_text(report, tmp_path, warehouse):
    write_cluster(tmp_path / "in", replace(SMALL, ranks=5, slow_compute={0: 1.4}))
    edit(tmp_path / "in", "UPDATE STRING_IDS SET value = ? WHERE value = 'MatMulV2'", HOSTILE)
    edit(tmp_path / "in", "UPDATE HOST_INFO SET hostName = ?", HOSTILE)
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/mine.sql").write_text(RULE)
    load(tmp_path / "in", warehouse, job=HOSTILE, rules=tmp_path / "rules")

    page = report(warehouse, HOSTILE)
    for selector in ("title", "h1", "#verdict", "#findings", "#stragglers", "#kernels"):
        assert HOSTILE in page.text(selector), selector
    page.run("Plotly.Fx.hover('chart-steps', [{curveNumber: 1, pointNumber: 0}])")
    assert HOSTILE in page.text("#chart-steps .hoverlayer")
    labels = page.run("return document.getElementById('timeline-plot').data[2].hovertext")
    assert any("&#60;/script&#62;" in label for label in labels)
    assert page.count("img") == 0
    assert page.run("return window.hit") is None
    # Five ranks' findings of one rule are one entry, of bounded length.
    assert page.count(".finding:first-of-type .evidence") == 3
    assert "And 2 more under rule mine" in page.text(".finding")


def test_the_command_reports_the_run_asked_for_with_the_history(browser, generated, tmp_path):
    path = tmp_path / "new folder/report.html"
    assert cli("report", "twice@1", "-o", path, "-w", generated).returncode == 0
    page = Page(browser, path)
    assert page.charts().endswith("history")
    assert page.traces("history")["computing"]["x"] == ["1", "2"]
    assert "this run 1" in page.text("#history")
    assert "No profiled rank holds up the others" in page.text("#verdict")


@pytest.mark.parametrize("job", ["qwen3", "wide"])
def test_a_finding_opens_onto_its_place_on_the_timeline(report, browser, request, job):
    page = report(request.getfixturevalue("generated" if job == "wide" else "real_warehouse"), job)
    plot = "document.getElementById('timeline-plot')"
    whole_ms = page.run(f"return {plot}.layout.xaxis.range")
    lanes = [name.strip() for name in page.run(f"return {plot}.layout.yaxis.ticktext")]
    assert lanes[0] == "critical path" and len(lanes) <= 9 and (job != "wide" or "rank 5" in lanes)

    browser.find_element(By.CSS_SELECTOR, "#best-fixes a").click()
    finding = browser.find_element(By.CSS_SELECTOR, ".finding:target")
    if not finding.find_element(By.CSS_SELECTOR, ".rows").get_attribute("open"):
        finding.find_element(By.CSS_SELECTOR, ".rows summary").click()
    link = finding.find_element(By.LINK_TEXT, "show")
    rank, _, name, *_ = (cell.text for cell in link.find_elements(By.XPATH, "../../td"))
    link.click()
    (frame,) = page.run(f"return {plot}.layout.shapes")
    start_ms, end_ms = page.run(f"return {plot}.layout.xaxis.range")
    assert start_ms <= frame["x0"] < end_ms and end_ms - start_ms <= whole_ms[1] - whole_ms[0]
    framed = [
        text
        for trace in page.run(f"return {plot}.data")[:3]
        for base, text in zip(trace["base"], trace["hovertext"], strict=True)
        if base == frame["x0"] and text.endswith(f"rank {rank}")
    ]
    assert any(text.split("<br>")[0].split()[0] in name for text in framed)

    browser.find_element(By.CSS_SELECTOR, "#timeline [data-view]").click()
    assert page.run(f"return {plot}.layout.xaxis.range") == whole_ms
    area = browser.find_element(By.CSS_SELECTOR, "#timeline-plot .nsewdrag")
    ActionChains(browser).drag_and_drop_by_offset(area, 100, 0).perform()
    eventually(lambda: page.run(f"return {plot}.layout.xaxis.range")[0] > whole_ms[1] / 3)
    assert browser.get_log("browser") == []


def test_a_phone_shows_whole_titles_and_no_table_has_a_blank_column(
    report, browser, real_warehouse
):
    size = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        page = report(real_warehouse, "qwen3")
        titles = browser.find_elements(By.CSS_SELECTOR, ".finding .title")
        assert min(title.size["width"] for title in titles) > 280
        assert page.run("return document.documentElement.scrollWidth") <= 390
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert "4 of 4, 2 without kernels" in page.text("#verdict")
    tables = page.run(
        "return [...document.querySelectorAll('tbody')].map(body => [...body.rows]"
        ".map(row => [...row.cells].map(cell => cell.textContent.trim())))"
    )
    assert all(any(column) for table in tables for column in zip(*table, strict=True))


def test_a_failed_write_leaves_the_earlier_report(generated, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("yesterday's")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = cli("report", "twice", "-o", path, "-w", generated, preexec_fn=limit_files)
    assert result.returncode == 1 and f"cannot write {path}" in result.stderr
    assert [each.read_text() for each in tmp_path.iterdir()] == ["yesterday's"]


def test_an_unknown_job_leaves_the_file_alone(generated, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("yesterday's")
    result = cli("report", "nope", "-o", path, "-w", generated)
    assert (result.returncode, path.read_text()) == (1, "yesterday's")
    assert "there is no job 'nope'" in result.stderr


def test_a_list_of_ranks_is_short_at_any_size():
    assert name_ranks([7, 0, 1, 2, 3]) == "ranks 0-3, 7"
    assert name_ranks(range(0, 1024, 2)) == "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 504 more"
