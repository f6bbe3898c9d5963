"""Time a command, with the processes that it starts."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    largest_mb: float  # the peak resident size of its largest process

    def __add__(self, later: "Usage") -> "Usage":
        return Usage(
            self.seconds + later.seconds,
            self.cpu_seconds + later.cpu_seconds,
            max(self.largest_mb, later.largest_mb),
        )


def measure(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Usage:
    words = list(map(str, command))
    with tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        process = subprocess.Popen(words, stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(words)} failed:\n{log.read()[-2000:]}")
    return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def median_of(repeats: int, attempt: Callable[[], Usage]) -> Usage:
    """Give the median times, and the highest memory."""
    runs = [attempt() for _ in range(repeats)]
    return Usage(
        statistics.median(run.seconds for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
        max(run.largest_mb for run in runs),
    )
