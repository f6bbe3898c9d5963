"""The Prefect server that `serve` starts when no other is configured."""

import errno
import ipaddress
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from rankhouse.flows.options import UsageError
from rankhouse.flows.prefect.proxies import bypass_proxies
from rankhouse.flows.processes import child
from rankhouse.schemas.errors import RankhouseError

_PORT_SECONDS = 3  # for the server of a killed `serve` to exit and free it
_START_SECONDS = 300
# The environment may override these.
_DEFAULTS = {
    "PREFECT_SERVER_UI_API_URL": "/api",  # relative, so it works by any host name or tunnel
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": "P30D",
    "PREFECT_SERVER_SERVICES_SCHEDULER_MIN_SCHEDULED_TIME": "PT3M",
}


@dataclass(frozen=True)
class LocalServer:
    url: str
    process: "subprocess.Popen[bytes]"
    client_environment: dict[str, str]

    def check_is_running(self) -> None:
        if (status := self.process.poll()) is not None:
            raise RankhouseError(
                f"the Prefect server (pid {self.process.pid}) ended with status {status}. "
                "The warehouse is intact; start `rankhouse serve` again"
            )


def listen(host: str, port: int) -> socket.socket:
    """Bind the port now. The server starts slowly, and would only then find it taken."""
    if not 0 <= port < 2**16:
        raise UsageError(f"--port is a number from 0 to 65535, not {port}")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"--host {host!r} is no address of this machine: {error}") from error
    family, *_, address = min(found, key=lambda each: each[0])  # IPv4, if there is a choice
    if not ipaddress.ip_address(address[0]).is_loopback and not _auth_string():
        raise UsageError(
            f"--host {host} would let anyone on the network start runs. Set "
            "PREFECT_SERVER_API_AUTH_STRING to USER:PASSWORD, or leave --host out"
        )
    deadline = time.monotonic() + _PORT_SECONDS
    while True:
        try:
            return socket.create_server(address, family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                raise RankhouseError(
                    f"cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}. "
                    "Choose another with --port or --host, or set PREFECT_API_URL to use a "
                    "Prefect server that is already running"
                ) from error
            time.sleep(0.1)


@contextmanager
def local_server(
    listener: socket.socket, home: Path, should_stop: Callable[[], bool]
) -> Iterator[LocalServer]:
    """Start the server, and make it the API of this process. `should_stop` cuts the wait short."""
    url, auth = _url_of(listener), _auth_string()
    bypass_proxies(httpx.URL(url).host)
    client = {"PREFECT_API_URL": f"{url}/api", "PREFECT_HOME": str(home)}
    own = {
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),  # the package may be read-only
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": url,  # otherwise any web page could start runs
    }
    if auth:
        client["PREFECT_API_AUTH_STRING"] = own["PREFECT_SERVER_API_AUTH_STRING"] = auth
    environment = {**_DEFAULTS, **own, **os.environ, **client}
    with child(
        f"{__package__}.server_main", listener.fileno(), environment, [listener.fileno()]
    ) as process:
        listener.close()
        server = LocalServer(url, process, client)
        deadline = time.monotonic() + _START_SECONDS
        while not (should_stop() or _answers(url)):
            server.check_is_running()
            if time.monotonic() > deadline:
                raise RankhouseError(f"the Prefect server did not start in {_START_SECONDS} s")
        with temporary_settings({PREFECT_API_URL: f"{url}/api", PREFECT_API_AUTH_STRING: auth}):
            yield server


def _auth_string() -> str | None:
    secret = get_current_settings().server.api.auth_string
    return secret.get_secret_value() if secret else None


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        if httpx.get(f"{url}/api/health", timeout=1, trust_env=False).is_success:
            return True
    time.sleep(0.1)
    return False
