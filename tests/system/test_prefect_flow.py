"""The flow, the command and `serve` against a site's own server, which asks for a password."""

import json
import os
import re
import signal
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import httpx
import psutil
import pytest
import yaml
from support import REPOSITORY, cli, profiler_db, rows
from support.servers import (
    NOT_A_DATABASE,
    SMALL,
    Api,
    environment,
    eventually,
    is_gone,
    refusing_proxy,
    started,
    ui_of,
    write_broken_job,
)

from rankhouse.synthetic import write_cluster
from rankhouse.warehouse.lock import writer_lock


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    variables = environment(folder, PREFECT_SERVER_API_AUTH_STRING="me:secret")
    with started("serve", folder, "-w", folder / "wh", "--port", 0, env=variables) as serve:
        yield Api(ui_of(serve), auth=("me", "secret"))


@pytest.fixture
def configured(api, tmp_path):
    return environment(tmp_path, PREFECT_API_URL=api.url, PREFECT_API_AUTH_STRING="me:secret")


def python(code, *arguments, env):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, env=env, text=True).strip()


def first_worker(ingest):
    children = psutil.Process(ingest.pid).children
    return eventually(lambda: [c for c in children() if "executors.worker" in str(c.cmdline())])[0]


def test_the_server_refuses_a_client_without_the_password(api, configured, tmp_path, warehouse):
    del configured["PREFECT_API_AUTH_STRING"]
    done = cli("ingest", tmp_path, "-w", warehouse, env=configured)
    assert done.returncode == 1
    assert "401 Unauthorized. Check PREFECT_API_URL and PREFECT_API_AUTH_STRING" in done.stderr


def test_the_server_reports_nothing(api):
    settings = httpx.get(f"{api.url}/admin/settings", auth=("me", "secret")).json()
    assert settings["server"]["analytics_enabled"] is False


def test_a_failed_capture_gives_status_3_and_sets_off_the_documented_alert(
    api, configured, tmp_path, warehouse
):
    manual = (REPOSITORY / "docs/operating.md").read_text()
    alert = yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    automation = api.post("automations/", **alert | {"actions": [{"type": "do-nothing"}]})
    write_broken_job(tmp_path / "job")

    with refusing_proxy() as proxy:
        done = cli("ingest", tmp_path / "job", "-w", warehouse, env=configured | proxy.variables)

    assert (done.returncode, proxy.requests) == (3, [])
    assert re.fullmatch(r"1 loaded, 0 unchanged, 1 failed; 1 job, [\d.]+ s\n", done.stdout)
    assert NOT_A_DATABASE in done.stderr
    [run] = api.runs(warehouse)
    assert (run["state_type"], run["state_name"]) == ("FAILED", "CapturesFailed")
    tasks = api.ended_tasks(run, 2)
    ends = {name: (task["run_count"], task["state_name"]) for name, task in tasks.items()}
    assert ends == {"load job: ranks 0, 1": (1, "Failed"), "summarise job": (1, "Completed")}
    assert NOT_A_DATABASE in tasks["load job: ranks 0, 1"]["state"]["message"]
    fired = {
        "event": {"name": ["prefect.automation.triggered"]},
        "resource": {"id": [f"prefect.automation.{automation['id']}"]},
    }
    eventually(lambda: api.post("events/filter", filter=fired)["events"])


def test_a_regression_sets_off_the_documented_automation_once(api, configured, tmp_path, warehouse):
    manual = (REPOSITORY / "docs/regressions.md").read_text()
    alert = yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    automation = api.post("automations/", **alert | {"actions": [{"type": "do-nothing"}]})

    def add_run(hour, slowdown):
        start_ns = SMALL.start_ns + hour * 3600 * 10**9
        cluster = replace(SMALL, ranks=1, start_ns=start_ns, slow_compute={0: slowdown})
        return write_cluster(tmp_path / f"nightly/{hour}", cluster)

    ingest = ("ingest", tmp_path / "nightly", "--job", "nightly", "-w", warehouse)
    for hour in range(5):
        add_run(hour, 1)
    (first_bad,) = add_run(5, 1.5)
    assert "Regression in nightly@6: step +" in cli(*ingest, env=configured).stderr
    add_run(6, 1.5)
    os.utime(profiler_db(first_bad))  # so that it is loaded again
    again = cli(*ingest, env=configured)
    assert again.stdout.startswith("2 loaded") and "Regression" not in again.stderr
    assert "summarising jobs" in again.stderr.splitlines()  # the command's own progress

    def events(name, **more):
        return api.post("events/filter", filter={"event": {"name": [name]}, **more})["events"]

    own = {"id": [f"prefect.automation.{automation['id']}"]}
    eventually(lambda: events("prefect.automation.triggered", resource=own))
    (event,) = eventually(lambda: events("rankhouse.regression"))
    assert (event["payload"]["job"], event["payload"]["run"]) == ("nightly", 6)


def test_a_caller_of_the_flow_gets_the_result_and_a_bounded_table(
    api, configured, tmp_path, warehouse
):
    write_broken_job(tmp_path / "job")
    for number in range(250):
        unparsed = tmp_path / f"a/host_{number}_ascend_pt"
        unparsed.mkdir(parents=True)
        (unparsed / f"profiler_info_{number}.json").write_text("{}")
    code = (
        "import pathlib, sys; from rankhouse.flows import ingest;"
        "result = ingest.with_options(timeout_seconds=600)(pathlib.Path(sys.argv[1]), sys.argv[2]);"
        "print(type(result).__name__, len(result.captures), result.ok)"
    )
    assert python(code, tmp_path, warehouse, env=configured) == "IngestResult 252 False"
    [run] = api.runs(warehouse)
    [table] = [each for each in api.of_run("artifacts", run) if each["key"] == "captures"]
    assert len(json.loads(table["data"])) == 200
    assert "The first 200 of 252 rows" in table["description"]


def test_the_task_of_a_killed_worker_is_retried(api, configured, tmp_path, warehouse):
    write_cluster(tmp_path / "job", SMALL)
    with started("ingest", tmp_path / "job", "-w", warehouse, env=configured) as ingest:
        first_worker(ingest).kill()
        assert ingest.wait() == 0
    [run] = api.runs(warehouse)

    def states_of_the_load():
        tasks = sorted(api.of_run("task_runs", run), key=lambda task: task["start_time"] or "")
        return [task["state_type"] for task in tasks if task["name"] == "load job: ranks 0, 1"]

    eventually(lambda: states_of_the_load() == ["FAILED", "COMPLETED"])
    assert rows(warehouse, "SELECT status FROM captures") == [("loaded",)] * 2


def test_the_task_that_an_interrupt_cuts_short_is_cancelled(api, configured, tmp_path, warehouse):
    write_cluster(tmp_path / "job", SMALL)
    with started("ingest", tmp_path / "job", "-w", warehouse, env=configured) as ingest:
        first_worker(ingest).suspend()  # so that its work cannot end
        ingest.send_signal(signal.SIGINT)
        assert ingest.wait() == 128 + signal.SIGINT
    [run] = api.runs(warehouse, "CANCELLED")
    assert [task["state_name"] for task in api.ended_tasks(run, 1).values()] == ["Cancelled"]


def test_a_retry_fails_again_on_an_archive_that_is_still_corrupt(configured, tmp_path, warehouse):
    (tmp_path / "empty").mkdir()
    (tmp_path / "job.zip").write_bytes(b"junk")
    code = (
        "import sys; from rankhouse.flows import ingest;"
        "again = ingest.with_options(retries=1);"
        "print(again(sys.argv[2:], sys.argv[1], settle=0, return_state=True).name)"
    )
    paths = (tmp_path / "empty", tmp_path / "job.zip")
    assert python(code, warehouse, *paths, env=configured) == "CapturesFailed"


def test_an_error_is_the_same_with_prefect_as_without(api, configured, tmp_path, warehouse):
    arguments = ("ingest", tmp_path / "missing", "-w", warehouse)
    plain, flow = cli(*arguments), cli(*arguments, env=configured)
    assert (flow.returncode, plain.returncode) == (1, 1)
    assert flow.stderr.endswith(plain.stderr)
    assert "Traceback" not in flow.stderr
    [run] = api.runs(warehouse)
    assert (run["state_name"], "does not exist" in run["state"]["message"]) == ("Failed", True)


def test_prefect_yaml_deploys_the_flow(api, configured):
    api.post("work_pools/", name="rankhouse", type="process")
    deploy = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"]
    subprocess.run(deploy, cwd=REPOSITORY, env=configured | {"DO_NOT_TRACK": "1"}, check=True)
    [deployment] = api.post("deployments/filter", deployments={"name": {"any_": ["profiles"]}})
    assert deployment["entrypoint"] == "rankhouse.flows.ingest"
    assert deployment["enforce_parameter_schema"]
    known = deployment["parameter_openapi_schema"]["properties"].keys()
    assert {"paths", "settle"} <= deployment["parameters"].keys() <= known


def test_ticks_neither_overlap_nor_pile_up_and_runs_and_the_schedule_can_be_stopped(
    api, configured, tmp_path, warehouse
):
    def running():
        return api.runs(warehouse, "RUNNING")

    def overdue(seconds):
        limit = datetime.now(UTC) - timedelta(seconds=seconds)
        times = [run["expected_start_time"] for run in api.runs(warehouse, "SCHEDULED")]
        return [each for each in times if datetime.fromisoformat(each) < limit]

    (tmp_path / "empty").mkdir()
    arguments = ("serve", tmp_path / "empty", "-w", warehouse, "--every", "1s")
    warehouse.mkdir()
    # The lock keeps any run from ending. `serve` must start even so, with nothing published yet.
    with writer_lock(warehouse, "test", 60), started(*arguments, env=configured) as serve:
        assert ui_of(serve) == api.ui
        [first] = eventually(running)
        first_tick = eventually(lambda: overdue(0))[0]
        later = datetime.fromisoformat(first_tick) + timedelta(seconds=6)
        eventually(lambda: datetime.now(UTC) > later and not overdue(4))
        assert [run["id"] for run in running()] == [first["id"]]

        api.post(f"flow_runs/{first['id']}/set_state", state={"type": "CANCELLING"})
        [second] = eventually(lambda: [run for run in running() if run["id"] != first["id"]])
        assert second["auto_scheduled"]

        children = psutil.Process(serve.pid).children(recursive=True)
        serve.send_signal(signal.SIGINT)
        assert serve.wait() == 0
    assert children and all(map(is_gone, children))
    assert [run["id"] for run in api.runs(warehouse, "CANCELLED")] == [first["id"], second["id"]]
    assert not api.runs(warehouse, "SCHEDULED", "RUNNING", "CRASHED")

    # Stopping paused the deployment. A restart undoes that pause, but not the user's.
    key = first["deployment_id"]
    assert api.deployment(key)["paused"]
    with started(*arguments, env=configured) as serve:
        assert serve.stdout.readline().startswith("Ingesting")
        assert not api.deployment(key)["paused"]
        api.post(f"deployments/{key}/pause_deployment")
    with started(*arguments, env=configured) as serve:
        assert serve.stdout.readline().startswith("The schedule was switched off")
        assert api.deployment(key)["paused"]
