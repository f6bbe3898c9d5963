"""Run Prefect's server and UI on a socket that `serve` has bound."""

import socket
import sys

from rankhouse.flows.processes import exit_with_parent


def main() -> None:
    exit_with_parent()
    import uvicorn
    from prefect.server.api import collections
    from prefect.server.api.server import create_app

    # Some pages make the server download lists of integrations. With no URL, it uses its copies.
    collections.KNOWN_VIEWS.update(dict.fromkeys(collections.KNOWN_VIEWS, ""))
    config = uvicorn.Config(create_app(final=True), log_config=None, timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])


if __name__ == "__main__":
    main()
