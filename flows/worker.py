"""The main loop of a local worker: take a step from the pool, and send back its result."""

import gc
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection

from rankhouse.flows.steps import run_step
from rankhouse.schemas.errors import RankhouseError


def _exit_with_parent() -> None:
    """Standard input closes when the parent dies, even by kill -9."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    gc.set_threshold(50_000)  # readers make many short-lived objects, and hardly any cycles
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    channel = Connection(int(sys.argv[1]))
    while True:
        try:
            step = channel.recv()
            try:
                result: object = run_step(step)
            except (OSError, RankhouseError) as error:
                result = error
            channel.send(result)
        except (EOFError, ConnectionError):
            os._exit(0)


if __name__ == "__main__":
    main()
