"""Read a capture into a sink, and decide what a bad file means for the rest of it."""

import shlex
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from rankhouse.schemas import recorded, staging
from rankhouse.schemas.errors import Problem
from rankhouse.schemas.model import Table
from rankhouse.sources.batches import Batch
from rankhouse.sources.capture import Capture, Role
from rankhouse.sources.errors import LimitError, Notes, SourceError
from rankhouse.sources.forms import FORMATS, Reader
from rankhouse.sources.identity import Identity
from rankhouse.sources.open_files import OpenFiles
from rankhouse.sources.outcome import Reading, conclude

_PARSE_COMMANDS = {
    "pytorch": "from torch_npu.profiler.profiler import analyse; analyse({!r})",
    "mindspore": "from mindspore import Profiler; Profiler.offline_analyse({!r})",
}
_METADATA_TABLES = {recorded.ENVIRONMENT, recorded.PARALLEL_GROUPS}


class Sink(Protocol):
    def begin(self, rank: int) -> None:
        """Start on a capture's rows."""

    def add(self, batch: Batch) -> None: ...

    def discard(self) -> None:
        """Forget the rows since `begin`."""


def read_capture(
    capture: Capture, sink: Sink, *, hints: Mapping[str, str], scratch: Path, memory_bytes: int
) -> Reading:
    """Read what can be read. A file that turns out bad is left out, and the capture begun again.

    An OSError that is not about the capture's own files, or that may pass, is the caller's.
    """
    errors: list[Problem] = []
    usable = capture
    while True:
        notes = Notes(list(capture.problems), incomplete=bool(capture.problems))
        reader = Reader(OpenFiles(usable, notes, scratch), memory_bytes)
        try:
            rows = _read_once(reader, sink, hints)
        except SourceError as error:
            sink.discard()
            errors.append(Problem(str(error.path), "error", str(error)))
            rest = usable.without(error.path)
            lost_its_work = usable.has(*FORMATS) and not rest.has(*FORMATS)
            if isinstance(error, LimitError) or lost_its_work or rest.files == usable.files:
                return conclude(capture, reader.identity.facts, "failed", errors)
            usable = rest
            continue
        break

    if not rows.keys() - _METADATA_TABLES:
        sink.discard()
        if not errors:
            errors.append(_nothing_parsed(capture, reader.identity))
        return conclude(capture, reader.identity.facts, "failed", errors + notes.problems)
    _note_what_is_lacking(capture, rows, reader.identity)
    status = "partial" if errors or notes.incomplete else "loaded"
    return conclude(
        capture,
        reader.identity.facts,
        status,
        errors + notes.problems,
        has_kernels=rows[staging.KERNELS] > 0,
    )


def _read_once(reader: Reader, sink: Sink, hints: Mapping[str, str]) -> Counter[Table]:
    rows: Counter[Table] = Counter()
    try:
        with reader.files:
            sink.begin(reader.identify(hints))
            for batch in reader.read():
                if count := len(next(iter(batch.columns.values()))):
                    rows[batch.table] += count
                    sink.add(batch)
    except (PermissionError, FileNotFoundError) as error:
        if not error.filename or Path(error.filename) not in reader.capture.all_files():
            raise
        raise SourceError(Path(error.filename), f"cannot be read: {error.strerror}") from error
    return rows


def _parse_command(capture: Capture, identity: Identity) -> str:
    if capture.device_id is not None:
        return f"msprof --export=on --output={shlex.quote(str(capture.folder.parent))}"
    code = _PARSE_COMMANDS[identity.facts.get("framework", "pytorch")].format(str(capture.folder))
    return f'python -c "{code}"'


def _nothing_parsed(capture: Capture, identity: Identity) -> Problem:
    if capture.files.keys() <= {Role.QUEUE, Role.GET_NEXT} and capture.files:
        cause = "its data-pipeline files have no lines that can be used"
    else:
        cause = (
            "has no parsed data: only side files, raw data or empty tables. If its raw data is "
            f"still there, parse it with: {_parse_command(capture, identity)}"
        )
    return Problem(str(capture.folder), "error", f"{capture.folder.name}: {cause}")


def _note_what_is_lacking(capture: Capture, rows: Counter[Table], identity: Identity) -> None:
    if rows[staging.KERNELS] or rows[staging.COMMUNICATION_OPS]:
        if not rows[staging.KERNELS]:
            identity.notes.loss(capture.folder, "has communication ops but no compute kernels")
        return
    if rows.keys() <= {staging.QUEUE_LINES, recorded.GET_NEXT_WAITS, *_METADATA_TABLES}:
        return
    if rows[staging.TASKS]:
        lack = (
            "has device tasks but no kernel descriptions (COMPUTE_TASK_INFO, ge_info.db or "
            "op_summary), so it has no kernel_details"
        )
    elif rows[recorded.HOST_CALLS] or rows[recorded.FRAMEWORK_CALLS]:
        lack = "has host data but no device data, as when the NPU activity was not profiled"
    else:
        lack = "has no kernels (no database or kernel_details.csv), only summaries or memory files"
    command = _parse_command(capture, identity)
    identity.notes.loss(capture.folder, f"{lack}. To parse its raw data again: {command}")
