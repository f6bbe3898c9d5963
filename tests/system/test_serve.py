"""`rankhouse serve` with the server that it starts, its API, and its UI in Chromium."""

import json
import shutil
import socket
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
from selenium.webdriver.common.by import By
from support import cli, rows
from support.browser import chromium
from support.servers import (
    NOT_A_DATABASE,
    SMALL,
    Api,
    environment,
    eventually,
    is_gone,
    started,
    ui_of,
    write_broken_job,
)

from rankhouse.synthetic import write_cluster
from rankhouse.warehouse.lock import writer_lock

JOB = "<b>训练 *1* [a](b) {c}"
SLOW_RANK_2 = replace(SMALL, ranks=4, steps=3, slow_compute={2: 1.5})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A `serve` whose ticks never come, after it has loaded a job with a broken rank."""
    folder = tmp_path_factory.mktemp("serve")
    site = SimpleNamespace(profiles=folder / "profiles", warehouse=folder / "wh")
    write_broken_job(site.profiles / JOB, SLOW_RANK_2)
    with ExitStack() as stack:

        def start(port):
            options = ("--port", port, "--every", "300d", "--settle", "6s")
            arguments = ("serve", site.profiles, "-w", site.warehouse, *options)
            site.serve = stack.enter_context(started(*arguments, env=environment(folder)))
            site.api = Api(ui_of(site.serve))

        site.start = start
        start(0)
        [site.first] = eventually(lambda: site.api.runs(site.warehouse, "FAILED"))
        site.artifacts = {each["type"]: each for each in site.api.of_run("artifacts", site.first)}
        yield site


def run_now(site):
    return site.api.post(f"deployments/{site.first['deployment_id']}/create_flow_run")


def ended(site, run):
    return eventually(lambda: [r for r in site.api.runs(site.warehouse) if r["id"] == run["id"]])[0]


def test_the_api_lists_the_run_with_its_tasks_and_artifacts(site):
    assert site.first["state"]["message"] == "3 loaded, 1 failed"
    assert set(site.api.ended_tasks(site.first, 2)) == {
        f"load {JOB}: ranks 0-3",
        f"summarise {JOB}",
    }
    table = json.loads(site.artifacts["table"]["data"])
    assert [(row["rank"], row["outcome"]) for row in table] == [
        (1, "failed"),
        (0, "loaded"),
        (2, "loaded"),
        (3, "loaded"),
    ]
    assert NOT_A_DATABASE in table[0]["why"]
    assert site.artifacts["progress"]["data"] == 100
    assert "| 3 of 4 |" in site.artifacts["markdown"]["data"]
    assert "ms a step, rank 2)" in site.artifacts["markdown"]["data"]


def test_the_ui_shows_the_run_and_its_button_starts_one_that_does_not_alert_again(site, tmp_path):
    def visit(page, *texts):
        browser.get(f"{site.api.ui}/v2/{page}")
        wait_for(*texts)

    def wait_for(*texts):
        eventually(lambda: all(t in browser.find_element(By.TAG_NAME, "body").text for t in texts))
        browser.save_screenshot(tmp_path / f"{len(list(tmp_path.iterdir()))}.png")
        requests = "return performance.getEntriesByType('resource').map(each => each.name)"
        assert all(url.startswith(site.api.ui) for url in browser.execute_script(requests))

    def click(label, within=""):
        path = f"{within}//*[self::button or @role='menuitem'][normalize-space()='{label}']"
        eventually(lambda: browser.find_elements(By.XPATH, path))[0].click()

    before = len(site.api.runs(site.warehouse))
    with chromium() as browser:
        # Not the run's own page, whose graph takes a minute to draw without a GPU.
        visit("runs", site.first["name"], "CapturesFailed")
        visit("runs?tab=task-runs", f"load {JOB}: ranks 0-3", f"summarise {JOB}")
        visit(f"artifacts/artifact/{site.artifacts['table']['id']}", JOB, NOT_A_DATABASE)
        visit(f"artifacts/artifact/{site.artifacts['markdown']['id']}", JOB, "rank 2")
        visit(f"deployments/deployment/{site.first['deployment_id']}", "serve")
        click("Run")
        click("Quick run")
        wait_for("Folders to search")
        click("Run", within="//*[@role='dialog']")
        [run] = eventually(lambda: site.api.runs(site.warehouse)[before:])
    assert run["state_name"] == "Completed"
    assert not site.api.of_run("task_runs", run)
    assert "still broken" in site.api.of_run("artifacts", run)[0]["data"]


def test_a_rank_added_later_waits_to_settle_and_is_loaded_without_a_tick(site, tmp_path):
    def loaded():
        return rows(site.warehouse, "SELECT rank FROM captures WHERE job = ? ORDER BY 1", JOB)

    late = write_cluster(tmp_path, replace(SLOW_RANK_2, ranks=5))[4]
    arrived = shutil.copytree(late, site.profiles / JOB / late.name)
    run = run_now(site)

    def write_until_the_run_ends():
        (arrived / "profiler_metadata.json").touch()
        return run["id"] in [each["id"] for each in site.api.runs(site.warehouse)]

    eventually(write_until_the_run_ends)
    assert ended(site, run)["state"]["message"] == "4 unchanged, 1 waiting"
    assert (4,) not in loaded()
    eventually(lambda: site.api.runs(site.warehouse)[-1]["state"]["message"].startswith("1 loaded"))
    assert site.api.runs(site.warehouse)[-1]["tags"] == ["follow-up"]
    assert loaded() == [(0,), (1,), (2,), (3,), (4,)]


def test_a_second_serve_is_refused_by_name(site, tmp_path):
    done = cli("serve", site.profiles, "-w", site.warehouse, "--port", 0, env=environment(tmp_path))
    assert done.returncode == 1
    assert f"locked by rankhouse serve (pid {site.serve.pid} " in done.stderr


def test_after_kill_9_a_restart_ingests_at_once_and_sigterm_leaves_no_child(site):
    port = int(site.api.ui.rpartition(":")[2])
    with writer_lock(site.warehouse, "test", 60):  # so that the run cannot end
        doomed = run_now(site)
        eventually(lambda: site.api.runs(site.warehouse, "RUNNING"))
        orphans = psutil.Process(site.serve.pid).children(recursive=True)
        site.serve.kill()
        eventually(lambda: all(map(is_gone, orphans)))
    assert len(orphans) >= 2  # the server and the run

    site.start(port)
    eventually(lambda: [r["tags"] for r in site.api.runs(site.warehouse)].count(["start"]) == 2)
    assert [run["id"] for run in site.api.runs(site.warehouse, "CRASHED")] == [doomed["id"]]

    children = psutil.Process(site.serve.pid).children(recursive=True)
    site.serve.terminate()
    assert site.serve.wait() == 0
    assert children and all(map(is_gone, children))


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--host", "0.0.0.0"], 2, "PREFECT_SERVER_API_AUTH_STRING"),
        (["--cron", "often"], 2, "expected a cron expression"),
        ([], 1, "Address already in use. Choose another with --port"),
    ],
)
def test_what_cannot_be_served_is_refused_in_one_line(
    tmp_path, warehouse, options, status, message
):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = [*options, "--port", taken.getsockname()[1]]
        done = cli("serve", tmp_path, "-w", warehouse, *options, env=environment(tmp_path))
    [line] = done.stderr.splitlines()
    assert (done.returncode, message in line) == (status, True)
    assert not warehouse.exists()


def test_a_warehouse_of_a_newer_format_is_refused_untouched(tmp_path, warehouse):
    warehouse.mkdir()
    (warehouse / "warehouse.json").write_text('{"format_version": 99}')
    done = cli("serve", tmp_path, "-w", warehouse, "--port", 0, env=environment(tmp_path))
    assert (done.returncode, "format version 99" in done.stderr) == (1, True)
    assert [path.name for path in warehouse.iterdir()] == ["warehouse.json"]
