"""`rankhouse serve` with the server that it starts, its API, and its UI in Chromium."""

import json
import re
import shutil
import socket
import time
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
from support import cli, rows
from support.browser import PrefectPage, chromium
from support.servers import (
    NOT_A_DATABASE,
    SMALL,
    Api,
    environment,
    eventually,
    is_gone,
    refusing_proxy,
    started,
    write_broken_job,
)

from rankhouse.synthetic import write_cluster
from rankhouse.warehouse.lock import writer_lock

JOB = "<b>训练 *1* [a](b) {c}"
SETTLE_SECONDS = 3
SLOW_RANK_2 = replace(SMALL, ranks=4, steps=3, slow_compute={2: 1.5})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A `serve` whose ticks never come, after it has loaded a job with a broken rank."""
    folder = tmp_path_factory.mktemp("serve")
    site = SimpleNamespace(profiles=folder / "profiles", warehouse=folder / "wh")
    site.pages = folder / "pages"
    write_broken_job(site.profiles / JOB, SLOW_RANK_2)
    with ExitStack() as stack:
        site.proxy = stack.enter_context(refusing_proxy())
        variables = environment(folder, **site.proxy.variables)

        def start(port):
            options = ("--port", port, "--every", "300d", "--settle", SETTLE_SECONDS)
            options += ("--site", site.pages, "--site-url", "http://pages.invalid/a b/")
            arguments = ("serve", site.profiles, "-w", site.warehouse, *options)
            site.serve = stack.enter_context(started(*arguments, env=variables))
            site.greeting = site.serve.stdout.readline()
            site.api = Api(site.greeting.split()[-1])

        site.start = start
        start(0)
        [site.first] = eventually(lambda: site.api.runs(site.warehouse, "FAILED"))
        site.artifacts = {
            each["type"]: each
            for each in site.api.of_run("artifacts", site.first)
            if each["key"] != "site"
        }
        site.deployment = site.first["deployment_id"]
        yield site


@pytest.fixture(scope="module")
def page(site, tmp_path_factory):
    with chromium() as browser:
        yield PrefectPage(browser, site.api.ui, tmp_path_factory.mktemp("screenshots"))


def run_now(site, **parameters):
    return site.api.post(f"deployments/{site.deployment}/create_flow_run", parameters=parameters)


def ended(site, run):
    return eventually(lambda: [r for r in site.api.runs(site.warehouse) if r["id"] == run["id"]])[0]


def tagged(site, tag):
    return site.api.post("flow_runs/filter", flow_runs={"tags": {"all_": [tag]}})


def flip_the_switch(site, page, ui, *, to):
    """Press the schedule's switch in one of Prefect's two UIs."""
    page.visit(f"{ui}deployments/deployment/{site.deployment}", "Schedules")
    page.press(f"//*[@role='switch'][@aria-checked='{str(not to).lower()}'][not(@disabled)]")
    eventually(lambda: site.api.deployment(site.deployment)["schedules"][0]["active"] is to)


def test_the_api_lists_the_run_with_its_tasks_and_artifacts(site):
    message = site.first["state"]["message"]
    assert message.startswith("3 loaded, 1 failed. ") and NOT_A_DATABASE in message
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
    assert re.search(
        r"\| 3 of 4 \| 3 (\| [\d.]+ ms ){4}\| [\d.]+% \|", site.artifacts["markdown"]["data"]
    )
    assert "ms a step, rank 2)" in site.artifacts["markdown"]["data"]


def test_the_artifacts_point_to_pages_that_were_written(site):
    texts = [artifact["data"] for artifact in site.api.of_run("artifacts", site.first)]
    pages = re.findall(r"http://pages.invalid/a%20b/([\w./-]+)", " ".join(map(str, texts)))
    assert len(pages) == 2 and all((site.pages / page).exists() for page in pages)
    assert "One rank holds up the others" in (site.pages / "index.html").read_text()


def test_the_ui_shows_the_run_and_its_button_starts_one_that_does_not_alert_again(site, page):
    before = len(site.api.runs(site.warehouse))
    # Not the run's own page, whose graph takes a minute to draw without a GPU.
    page.visit("v2/runs", site.first["name"], "CapturesFailed")
    page.visit("v2/runs?tab=task-runs", f"load {JOB}: ranks 0-3", f"summarise {JOB}")
    reason = f"failed: {JOB}, rank 1: ascend_pytorch_profiler_1.db: {NOT_A_DATABASE}"
    page.visit(f"v2/artifacts/artifact/{site.artifacts['table']['id']}", reason)
    page.visit(f"v2/artifacts/artifact/{site.artifacts['markdown']['id']}", JOB, "rank 2")
    page.visit(f"v2/deployments/deployment/{site.deployment}", "serve")
    page.click("Description")
    page.wait_for(JOB, "One rank holds up the others")
    page.click("Run")
    page.click("Quick run")
    page.wait_for("Folders to search")
    page.click("Run", within="//*[@role='dialog']")
    [run] = eventually(lambda: site.api.runs(site.warehouse)[before:])
    assert (run["state_name"], run["state"]["message"]) == (
        "Completed",
        "3 unchanged, 1 still broken",
    )
    assert not site.api.of_run("task_runs", run)
    assert "still broken" in site.api.of_run("artifacts", run)[0]["data"]


def test_a_retry_reads_the_broken_file_again_and_fails_again(site):
    state = {"type": "SCHEDULED", "name": "AwaitingRetry"}  # as the button Retry sets it
    site.api.post(f"flow_runs/{site.first['id']}/set_state", state=state)
    again = ended(site, site.first)
    assert (again["run_count"], again["state_name"]) == (2, "CapturesFailed")
    assert again["state"]["message"].startswith("3 unchanged, 1 failed. ")
    assert site.api.ended_tasks(again, 3)[f"load {JOB}: rank 1"]["state_name"] == "Failed"


def test_editing_the_deployment_does_not_widen_what_a_run_may_do(site, tmp_path):
    own = site.api.deployment(site.deployment)["parameters"]
    wider = own | {"paths": [str(tmp_path)], "warehouse": str(tmp_path / "other")}
    site.api.patch(f"deployments/{site.deployment}", parameters=wider)
    run_now(site)
    site.api.patch(f"deployments/{site.deployment}", parameters=own)
    [run] = eventually(lambda: site.api.runs(tmp_path / "other"))
    assert run["state_name"] == "Failed"
    assert run["state"]["message"].startswith(
        f"Refused: the path {tmp_path} leads outside {site.profiles}; "
        f"warehouse must be {site.warehouse}."
    )
    assert not any(tmp_path.iterdir())


def test_a_run_with_an_unknown_parameter_is_refused_and_does_not_crash(site):
    route = f"deployments/{site.deployment}/create_flow_run"
    run = site.api.post(route, parameters={"colour": "red"}, enforce_parameter_schema=False)
    assert re.fullmatch("Refused: .*'colour'.*", ended(site, run)["state"]["message"])


def test_a_new_rank_waits_to_settle_and_a_follow_up_loads_it_only_when_switched_on(
    site, page, tmp_path
):
    def loaded():
        return rows(site.warehouse, "SELECT rank FROM captures WHERE job = ? ORDER BY 1", JOB)

    def message_while_it_is_written(run):
        def write_until_the_run_ends():
            (arrived / "profiler_metadata.json").touch()
            return run["id"] in [each["id"] for each in site.api.runs(site.warehouse)]

        eventually(write_until_the_run_ends)
        return ended(site, run)["state"]["message"]

    late = write_cluster(tmp_path, replace(SLOW_RANK_2, ranks=5))[4]
    arrived = shutil.copytree(late, site.profiles / JOB / late.name)
    flip_the_switch(site, page, "v2/", to=False)
    assert re.fullmatch(
        r"3 unchanged, 1 still broken, 1 waiting\. The files changed .* from [\d: -]+ UTC\. "
        r"The schedule is off, so no follow-up run starts: .*",
        message_while_it_is_written(run_now(site, paths=[str(site.profiles / JOB)])),
    )
    time.sleep(SETTLE_SECONDS + 2.5)  # until a follow-up would have been picked up
    assert not tagged(site, "follow-up")
    assert (4,) not in loaded()

    flip_the_switch(site, page, "", to=True)
    [follow_up] = eventually(lambda: tagged(site, "follow-up"))
    assert message_while_it_is_written(follow_up).endswith("A follow-up run starts in about 3 s")
    eventually(lambda: site.api.runs(site.warehouse)[-1]["state"]["message"].startswith("1 loaded"))
    assert site.api.runs(site.warehouse)[-1]["tags"] == ["follow-up"]
    assert loaded() == [(0,), (1,), (2,), (3,), (4,)]


def test_a_second_serve_is_refused_by_name(site, tmp_path):
    done = cli("serve", site.profiles, "-w", site.warehouse, "--port", 0, env=environment(tmp_path))
    assert done.returncode == 1
    assert f"locked by rankhouse serve (pid {site.serve.pid} " in done.stderr


def test_after_kill_9_the_switch_stays_off_and_sigterm_leaves_no_child(site, page):
    port = int(site.api.ui.rpartition(":")[2])
    flip_the_switch(site, page, "", to=False)
    with writer_lock(site.warehouse, "test", 60):  # so that the run cannot end
        doomed = run_now(site)
        eventually(lambda: site.api.runs(site.warehouse, "RUNNING"))
        orphans = psutil.Process(site.serve.pid).children(recursive=True)
        site.serve.kill()
        eventually(lambda: all(map(is_gone, orphans)))
    assert len(orphans) >= 2  # the server and the run

    site.start(port)
    assert site.greeting.startswith("The schedule was switched off in Prefect, and stays off")
    [crashed] = eventually(lambda: site.api.runs(site.warehouse, "CRASHED"))
    assert crashed["id"] == doomed["id"]
    time.sleep(1)  # the loop would add its first run right after marking that one
    assert len(tagged(site, "start")) == 1

    flip_the_switch(site, page, "v2/", to=True)
    eventually(lambda: len(tagged(site, "start")) == 2)

    children = psutil.Process(site.serve.pid).children(recursive=True)
    site.serve.terminate()
    assert site.serve.wait() == 0
    assert children and all(map(is_gone, children))
    assert site.proxy.requests == []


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
