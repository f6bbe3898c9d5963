"""Read a capture into a sink, and decide what a bad file means for the rest of it."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol

from rankhouse.schemas import raw
from rankhouse.schemas.errors import Problem
from rankhouse.sources.batches import Batch
from rankhouse.sources.capture import Capture
from rankhouse.sources.format import Reading
from rankhouse.sources.io.errors import LimitError, NoDataError, SourceError
from rankhouse.sources.registry import FORMATS
from rankhouse.sources.source import Source


class Sink(Protocol):
    def begin(self, capture: str, rank: int) -> None:
        """Start on a capture's rows."""

    def add(self, batch: Batch) -> None: ...

    def discard(self) -> None:
        """Forget the rows since `begin`."""


def read_capture(
    capture: Capture, source: Source, sink: Sink, *, scratch: Path, memory_bytes: int
) -> Capture:
    """Read what can be read, and return the record with its facts, status and problems.

    After a file turns out bad, the capture is read again without it. An OSError is raised to the
    caller, unless it says that one of the capture's own files is missing or forbidden.
    """
    main_roles = FORMATS[source.format].main_roles
    errors: list[Problem] = []
    while True:
        reading = Reading(source, scratch, memory_bytes)
        try:
            _read_once(capture, reading, sink)
            status = "partial" if errors or reading.notes.incomplete else "loaded"
            problems = errors + reading.notes.problems
        except NoDataError as error:
            sink.discard()
            status, problems = "failed", (errors or [error.as_problem()]) + reading.notes.problems
        except SourceError as error:
            sink.discard()
            errors.append(error.as_problem())
            rest = source.without(error.path)
            lost_main_file = source.has(*main_roles) and not rest.has(*main_roles)
            if not (isinstance(error, LimitError) or lost_main_file or rest == source):
                source = rest
                continue
            status, problems = "failed", errors
        shown = [
            replace(p, path=source.shown(p.path), message=source.shown(p.message)) for p in problems
        ]
        has_kernels = status != "failed" and reading.row_counts[raw.KERNELS] > 0
        return replace(capture.ended(status, reading.facts, shown), has_kernels=has_kernels)


def _read_once(capture: Capture, reading: Reading, sink: Sink) -> None:
    input_format = FORMATS[reading.source.format]
    try:
        with reading:
            opened = input_format.identify(reading)
            _apply_hints(capture, reading)
            sink.begin(capture.id, reading.facts.settle_rank())
            for batch in input_format.read(opened):
                if batch.length:
                    reading.row_counts[batch.table] += batch.length
                    sink.add(batch)
    except (PermissionError, FileNotFoundError) as error:
        if not error.filename or Path(error.filename) not in reading.source.all_files():
            raise
        raise SourceError(Path(error.filename), f"cannot be read: {error.strerror}") from error


def _apply_hints(capture: Capture, reading: Reading) -> None:
    """Fill in from the user's options what the files do not say. Where they do, they win."""
    for name, value in capture.hints.items():
        reading.facts.offer(**{name: value})
        if (recorded := getattr(reading.facts, name)).lower() != value.lower():
            reading.notes.doubt(
                reading.source.folder,
                f"--{name.replace('_', '-')} {value} contradicts the capture, "
                f"which says {recorded}; the capture's value is kept",
            )
