"""`serve`: execute a deployment's runs, one at a time, until told to stop.

Prefect's own Runner works through every tick that it missed, leaves its flow run executing when it
is killed, and exits when the API is down for five minutes. docs/architecture.md has the figures.
"""

import json
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple
from pathlib import Path

import httpx
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.logging import get_logger
from prefect.settings import get_current_settings, temporary_settings

from rankhouse.flows.executors.choice import open_executor
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.prefect.api import (
    cause_of,
    quick_failing_client,
    require_api,
    without_password,
)
from rankhouse.flows.prefect.deployment import Deployment, Schedule
from rankhouse.flows.prefect.flow import parameters_of
from rankhouse.flows.prefect.run_main import SOME_ARE_WAITING
from rankhouse.flows.prefect.server import LocalServer, listen, local_server
from rankhouse.flows.prefect.site import Site
from rankhouse.flows.processes import child
from rankhouse.flows.wording import key_of
from rankhouse.schemas.errors import RankhouseError
from rankhouse.warehouse.lock import writer_lock
from rankhouse.warehouse.writer import check_is_ours

STATE_FOLDER = "prefect"
_POLL_SECONDS = 2.0
_LOCK_WAIT_SECONDS = 2.0
_log = get_logger("rankhouse")


class _Stop:
    """Records SIGTERM and Ctrl-C, so that they never interrupt the start or the end of a child."""

    def __init__(self) -> None:
        self._is_asked = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._note)

    def _note(self, *_: object) -> None:
        self._is_asked = True

    def is_asked(self) -> bool:
        return self._is_asked

    def sleep(self, until: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + _POLL_SECONDS
        while not (self._is_asked or until()) and time.monotonic() < deadline:
            time.sleep(0.1)


def serve(
    options: IngestOptions,
    schedule: Schedule,
    *,
    host: str,
    port: int,
    on_ready: Callable[[str, bool], None],
    site: Site | None = None,
) -> None:
    """Return after SIGTERM or Ctrl-C.

    `on_ready` is given the URL of the UI, and whether the schedule is switched on.
    """
    check_is_ours(options.root)
    parameters = parameters_of(options)
    _check_inputs(options)
    require_api()
    settings, stop = get_current_settings(), _Stop()
    with ExitStack() as stack:
        listener = None if settings.api.url else stack.enter_context(listen(host, port))
        home = stack.enter_context(_state_folder(options.root))
        server = None
        if listener:
            server = stack.enter_context(local_server(listener, home, stop.is_asked))
        if stop.is_asked():
            return
        # The loop tries again by itself. More retries here would only keep a signal waiting.
        client = stack.enter_context(quick_failing_client(retries=1))
        # A server that others use too may serve several warehouses.
        name = "serve" if server else key_of("serve", f"{socket.gethostname()} {options.root}")
        try:
            with temporary_settings({"client.max_retries": 3}):  # its SQLite may be busy
                deployment = Deployment(client, name, schedule, parameters)
                is_on = deployment.is_switched_on()
        except httpx.HTTPError as error:
            raise RankhouseError(f"Prefect refused the deployment: {cause_of(error)}") from error
        on_ready(server.url if server else without_password(settings.ui_url or ""), is_on)
        _Loop(deployment, server, stop, options.mode.settle_seconds, site).run()


def _check_inputs(options: IngestOptions) -> None:
    """Refuse a mistyped path or address now, so that it does not fail every scheduled run."""
    for path in filter(None, (*options.roots, options.rules)):
        if not Path(path).exists():
            raise RankhouseError(f"{path} does not exist. An empty folder would do")
    open_executor(options).close()


@contextmanager
def _state_folder(warehouse: Path) -> Iterator[Path]:
    """Create and lock Prefect's folder. A second `serve` would end our flow run as abandoned."""
    warehouse.mkdir(parents=True, exist_ok=True)
    folder = warehouse / STATE_FOLDER
    folder.mkdir(mode=0o700, exist_ok=True)  # Prefect keeps the secrets of notifications here
    with writer_lock(folder, "serve", _LOCK_WAIT_SECONDS):
        yield folder


class _Loop:
    def __init__(
        self,
        deployment: Deployment,
        server: LocalServer | None,
        stop: _Stop,
        settle: float,
        site: Site | None,
    ) -> None:
        self._deployment = deployment
        self._server = server
        self._stop = stop
        self._settle_seconds = settle
        self._site = site
        self._extra_run: tuple[float, str] | None = (0, "start")  # when, and why
        self._may_have_abandoned = True
        self._last_failure = ""

    def run(self) -> None:
        while not self._stop.is_asked():
            with self._surviving_outages():
                if run := self._next_run():
                    self._execute(run)
                    continue
            self._stop.sleep()
        with self._surviving_outages():
            self._deployment.end_abandoned_runs(on_purpose=True)
            self._deployment.pause()

    def _next_run(self) -> FlowRun | None:
        if self._may_have_abandoned:
            self._deployment.end_abandoned_runs()
            self._may_have_abandoned = False
        is_on = self._deployment.is_switched_on()
        due = self._deployment.due_runs()
        if is_on and not due and self._extra_run and self._extra_run[0] <= time.monotonic():
            self._deployment.add_run(self._extra_run[1])
            self._extra_run = None
            due = self._deployment.due_runs()
        return due[0] if due else None

    def _execute(self, run: FlowRun) -> None:
        self._may_have_abandoned = True
        if not self._deployment.claim(run):
            self._stop.sleep()
            return
        environment = self._server.client_environment if self._server else {}
        allowed = json.dumps([self._deployment.parameters, self._site and astuple(self._site)])
        with child(f"{__package__}.run_main", run.id, environment, first_line=allowed) as process:
            while process.poll() is None and not self._stop.is_asked():
                with self._surviving_outages():
                    self._deployment.due_runs()  # so that missed ticks do not pile up meanwhile
                    if self._deployment.is_cancelled(run.id):
                        break
                self._stop.sleep(until=lambda: process.poll() is not None)
        if process.returncode == SOME_ARE_WAITING:
            self._extra_run = (time.monotonic() + self._settle_seconds, "follow-up")
        elif run.auto_scheduled:
            self._extra_run = None

    @contextmanager
    def _surviving_outages(self) -> Iterator[None]:
        if self._server and not self._stop.is_asked():
            self._server.check_is_running()
        try:
            yield
        except (httpx.HTTPError, ObjectNotFound) as error:
            if self._last_failure != cause_of(error):
                self._last_failure = cause_of(error)
                _log.warning("The Prefect API fails (%s). Ingests wait for it", self._last_failure)
        else:
            self._last_failure = ""
