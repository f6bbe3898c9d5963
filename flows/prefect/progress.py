"""Hand the caller's progress callback to a flow. As a parameter, Prefect would try to store it."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rankhouse.flows.result import Progress, no_progress

callers_progress: ContextVar[Progress] = ContextVar("progress", default=no_progress)


@contextmanager
def showing(progress: Progress) -> Iterator[None]:
    """Once bars are drawn on a terminal, Prefect's routine lines would tear them, so they stop."""
    has_bars = progress is not no_progress and sys.stderr.isatty()
    levels: dict[logging.Handler, int] = {}

    def show(phase: str, done: int, total: int) -> None:
        for handler in logging.getLogger().handlers if has_bars else ():
            levels.setdefault(handler, handler.level)
            handler.setLevel(max(handler.level, logging.WARNING))
        progress(phase, done, total)

    token = callers_progress.set(show)
    try:
        yield
    finally:
        callers_progress.reset(token)
        for handler, level in levels.items():
            handler.setLevel(level)
