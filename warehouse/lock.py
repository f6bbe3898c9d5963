"""One writer at a time. The kernel frees the lock when its holder dies, however it dies."""

import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from rankhouse.schemas.errors import RankhouseError

LOCK_FILE = "lock"


class WarehouseBusyError(RankhouseError):
    """Another process is writing."""


@contextmanager
def writer_lock(root: Path, purpose: str, wait_seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + wait_seconds
    with open(os.open(root / LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o666), "r+b", buffering=0) as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    holder = file.read().decode(errors="replace").strip() or "another writer"
                    raise WarehouseBusyError(
                        f"the warehouse at {root} is locked by {holder}. Nothing was changed; "
                        "try again when that has finished"
                    ) from None
                time.sleep(0.1)
        since = datetime.now().astimezone().isoformat(timespec="seconds")
        holder = f"rankhouse {purpose} (pid {os.getpid()} on {socket.gethostname()}, since {since})"
        # Overwriting in place needs no new block, so `gc` and `drop` can lock a full disk.
        file.write(holder.encode().ljust(255)[:255])
        yield
