"""When an ingest is a flow. None of this needs a running server."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support import REPOSITORY, cli
from support.servers import SMALL, dead_address, environment, refusing_proxy

from rankhouse.synthetic import write_cluster

# These URLs are only read, never called.
SOURCES = {
    ".prefect/profiles.toml": 'active = "a"\n[profiles.a]\nPREFECT_API_URL = "{}"\n',
    "pyproject.toml": '[tool.prefect]\napi.url = "{}"\n',
    "prefect.toml": '[api]\nurl = "{}"\n',
    ".env": "export PREFECT_API_URL='{}'\n",
}


def bare_environment(folder):
    others = {name: value for name, value in os.environ.items() if "PREFECT" not in name}
    return others | {"HOME": str(folder)}


def python(folder, code, **settings):
    variables = bare_environment(folder) | settings
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, env=variables, text=True).strip()


ASK = (
    "import sys, rankhouse.cli, rankhouse.flows.dispatch as dispatch;"
    "print(dispatch.is_prefect_configured(), 'prefect' in sys.modules)"
)


@pytest.mark.parametrize("name", SOURCES)
def test_prefect_is_asked_when_one_of_its_files_is_there(tmp_path, name):
    (tmp_path / ".prefect").mkdir()
    (tmp_path / name).write_text(SOURCES[name].format("http://127.0.0.1/api"))
    assert python(tmp_path, ASK) == "True True"
    assert python(tmp_path, ASK, PREFECT_API_URL="") == "False False"


def test_prefect_is_not_imported_for_files_that_hold_none_of_its_settings(tmp_path):
    (tmp_path / ".env").write_text("OTHER=1\n")
    shutil.copy(REPOSITORY / "pyproject.toml", tmp_path)
    assert python(tmp_path, ASK) == "False False"
    assert python(tmp_path, ASK, PREFECT_LOGGING_LEVEL="INFO") == "False False"


def test_the_profile_is_looked_for_in_prefects_home(tmp_path):
    assert python(tmp_path, ASK, PREFECT_HOME=str(tmp_path)) == "False False"
    profile = SOURCES[".prefect/profiles.toml"].format("http://127.0.0.1/api")
    (tmp_path / "profiles.toml").write_text(profile)
    assert python(tmp_path, ASK, PREFECT_HOME=str(tmp_path)) == "True True"


@pytest.mark.parametrize("text", ["[api", "api = 1"])
def test_settings_that_prefect_cannot_read_get_a_clear_error(tmp_path, warehouse, text):
    (tmp_path / "prefect.toml").write_text(text)
    done = cli("ingest", tmp_path, "-w", warehouse, cwd=tmp_path, env=bare_environment(tmp_path))
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "Prefect cannot read its settings" in done.stderr.splitlines()[-1]


def test_an_api_that_cannot_be_reached_is_one_clear_line(tmp_path, warehouse):
    with dead_address() as address:
        variables = environment(tmp_path, PREFECT_API_URL=f"http://me:secret@{address}/api")
        done = cli("ingest", tmp_path, "-w", warehouse, env=variables)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert line.startswith(f"rankhouse: cannot use the Prefect API at http://{address}/api: ")
    assert "secret" not in line
    assert not warehouse.exists()


def test_an_api_on_another_machine_is_reached_through_the_proxy(tmp_path, warehouse):
    api = "http://prefect.invalid/api"  # only the proxy sees this name
    with refusing_proxy() as proxy:
        variables = environment(tmp_path, PREFECT_API_URL=api, **proxy.variables)
        done = cli("ingest", tmp_path, "-w", warehouse, env=variables)
    assert (done.returncode, "403 Forbidden" in done.stderr) == (1, True)
    assert proxy.requests and all(api in request for request in proxy.requests)


def test_the_flag_runs_the_flow_on_a_temporary_server_and_past_any_proxy(tmp_path, warehouse):
    write_cluster(tmp_path / "job", SMALL)
    with refusing_proxy() as proxy:
        variables = environment(tmp_path, **proxy.variables)
        done = cli("ingest", tmp_path / "job", "-w", warehouse, "--prefect", env=variables)
    assert (done.returncode, proxy.requests) == (0, []), done.stderr
    assert re.fullmatch(r"2 loaded, 0 unchanged, 0 failed; 1 job, [\d.]+ s\n", done.stdout)
    assert "Task run 'load job: ranks 0, 1'" in done.stderr
