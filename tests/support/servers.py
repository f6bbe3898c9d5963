"""What the tests of Prefect, `serve` and Dask share: real processes, on loopback only."""

import os
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx
import psutil

from rankhouse.synthetic import Cluster, write_cluster
from support import COMMAND

SMALL = Cluster(ranks=2, steps=2, layers=1)
NOT_A_DATABASE = "not a SQLite database"


def eventually(probe, seconds=120):
    """Give the first true value of `probe`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return value


def write_broken_job(folder, cluster=SMALL):
    """Write a job whose rank 1 has a corrupt database."""
    captures = write_cluster(folder, cluster)
    next(captures[1].rglob("ascend_*.db")).write_bytes(b"junk" * 1000)


@contextmanager
def dead_address():
    """Hold a port on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def refusing_proxy():
    """Run a proxy that passes nothing on. Give its `requests`, and `variables` that name it."""
    requests = []

    class Refusal(socketserver.StreamRequestHandler):
        def handle(self):
            requests.append(self.request.recv(2**16).partition(b"\r\n")[0].decode("latin-1"))
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Refusal) as server:
        address = f"127.0.0.1:{server.server_address[1]}"
        variables = {
            "http_proxy": f"http://{address}",
            "HTTPS_PROXY": f"http://{address}",
            "ws_proxy": f"http://{address}",
            "ALL_PROXY": f"socks5://{address}",
            "no_proxy": "intranet.invalid",
        }
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield SimpleNamespace(requests=requests, variables=variables)
        finally:
            server.shutdown()


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def environment(folder, **settings):
    return os.environ | {"PREFECT_HOME": str(folder / "prefect-home")} | settings


@contextmanager
def started(*arguments, **options):
    """Start the real command, and end it with the test."""
    command = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()


def ui_of(serve):
    """Wait until `serve` is ready, and give the URL that it announces."""
    line = serve.stdout.readline()
    assert "UI: http://127.0.0.1:" in line
    return line.split()[-1]


class Api:
    def __init__(self, ui, auth=None):
        self.ui, self.url, self._auth = ui, f"{ui}/api", auth

    def _send(self, method, route, body):
        def answered():
            url = f"{self.url}/{route}"
            answer = httpx.request(method, url, json=body, auth=self._auth, timeout=60)
            return answer.status_code != 503 and answer  # 503: its SQLite is busy

        return eventually(answered).raise_for_status()

    def post(self, route, **body):
        return self._send("POST", route, body).json()

    def patch(self, route, **body):
        self._send("PATCH", route, body)

    def deployment(self, key):
        [deployment] = self.post("deployments/filter", deployments={"id": {"any_": [key]}})
        return deployment

    def runs(self, warehouse, *types):
        """Give a warehouse's runs, the oldest first; by default those that have ended."""
        states = {"state": {"type": {"any_": types or ["COMPLETED", "FAILED"]}}}
        runs = self.post("flow_runs/filter", flow_runs=states, sort="START_TIME_ASC")
        return [run for run in runs if run["parameters"]["warehouse"] == str(warehouse)]

    def of_run(self, kind, run):
        return self.post(f"{kind}/filter", flow_runs={"id": {"any_": [run["id"]]}})

    def ended_tasks(self, run, count):
        """Give task runs by name. They reach the server a little after their flow run."""

        def ended():
            tasks = {task["name"]: task for task in self.of_run("task_runs", run)}
            return sum(bool(task["end_time"]) for task in tasks.values()) == count and tasks

        return eventually(ended)
