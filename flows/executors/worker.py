"""The main loop of a local worker: take a work item, and send back its result or its error."""

import gc
import os
import signal
import sys
from multiprocessing.connection import Connection

from rankhouse.flows.executors.protocol import perform_in_worker
from rankhouse.flows.processes import exit_with_parent
from rankhouse.schemas.errors import RankhouseError


def main() -> None:
    exit_with_parent(on_interrupt=signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    gc.set_threshold(50_000)  # readers make many short-lived objects, and hardly any cycles
    channel = Connection(int(sys.argv[1]))
    while True:
        try:
            work = channel.recv()
            try:
                result: object = perform_in_worker(work)
            except (OSError, RankhouseError) as error:
                result = error
            channel.send(result)
        except (EOFError, ConnectionError):
            os._exit(0)


if __name__ == "__main__":
    main()
