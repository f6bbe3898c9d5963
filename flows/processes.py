"""Child processes that never outlive their parent, even after kill -9."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

_GRACE_SECONDS = 10


@contextmanager
def child(
    module: str,
    argument: object,
    environment: Mapping[str, str],
    pass_fds: Sequence[int] = (),
    first_line: str | None = None,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a module. At the end, interrupt it, and kill it if that is not enough.

    `first_line` goes to its standard input, which takes more text than an argument does.
    """
    with subprocess.Popen(
        [sys.executable, "-P", "-m", module, str(argument)],
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
        env={**os.environ, **environment},
        pass_fds=pass_fds,
        start_new_session=True,  # Ctrl-C reaches only `serve`, which stops its children in order
    ) as process:
        try:
            if process.stdin and first_line is not None:
                process.stdin.write(f"{first_line}\n".encode())
                process.stdin.flush()
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
            process.kill()


def exit_with_parent(on_interrupt: signal.Handlers = signal.SIG_DFL) -> None:
    """Call this first in a child. It exits when its standard input closes, as the parent dies."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    signal.signal(signal.SIGINT, on_interrupt)  # Python's own handler would print a traceback
    threading.Thread(target=watch, daemon=True).start()


class HeldInterrupt:
    """Keeps Ctrl-C back, except in the one block that can handle it."""

    def __init__(self) -> None:
        self._has_come = False
        signal.signal(signal.SIGINT, self._note)

    def _note(self, *_: object) -> None:
        self._has_come = True

    @contextmanager
    def released(self) -> Iterator[None]:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            if self._has_come:
                raise KeyboardInterrupt
            yield
        finally:
            signal.signal(signal.SIGINT, self._note)
