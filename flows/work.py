"""What a worker does for each kind of step."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from rankhouse.flows.records import record_of
from rankhouse.flows.steps import (
    LoadCaptures,
    Loaded,
    RefreshDetails,
    Step,
    StepError,
    SummariseJob,
    Workplace,
)
from rankhouse.schemas.bookkeeping import CAPTURE_FACTS, READ_PROBLEMS
from rankhouse.schemas.errors import Problem
from rankhouse.schemas.model import Stage
from rankhouse.sources.capture import stamp
from rankhouse.sources.outcome import refusal
from rankhouse.sources.reading import read_capture
from rankhouse.transforms.engine import Engine
from rankhouse.transforms.recipes import fingerprints
from rankhouse.transforms.runner import derive
from rankhouse.warehouse.manifest import CaptureRecord, Part, new_path, table_files
from rankhouse.warehouse.part_writer import PartWriter
from rankhouse.warehouse.state import sync

# The rest of a worker's memory goes to the libraries and to what DuckDB does not count.
_DUCKDB_SHARE = 0.5


def perform(step: Step) -> Loaded | Part:
    if not step.place.scratch.is_dir():
        raise StepError(
            f"this worker cannot see {step.place.scratch}. Every worker needs the warehouse and "
            "the sources at the same paths"
        )
    with tempfile.TemporaryDirectory(dir=step.place.scratch) as folder:
        place = replace(step.place, scratch=Path(folder))
        match step:
            case LoadCaptures():
                return _load(place, step)
            case RefreshDetails():
                return _refresh(place, step)
            case SummariseJob():
                return _summarise(place, step)


def _load(place: Workplace, step: LoadCaptures) -> Loaded:
    folder = _new_folder(place, step.job, "part")
    writer = PartWriter(folder, step.job, alone=len(step.pending) == 1)
    memory = int(place.memory_bytes * _DUCKDB_SHARE)
    records, with_rows, changed = [], [], set()
    for pending in step.pending:
        capture = pending.capture
        writer.capture = capture.id
        before = stamp(capture)
        reading = read_capture(
            capture, writer, hints=pending.hints, scratch=place.scratch, memory_bytes=memory
        )
        if stamp(capture).fingerprint != before.fingerprint:
            changed.add(capture.id)
            cause = "changed while it was read. Ingest again when it is complete"
            record = record_of(pending, refusal(capture, cause), retry="always")
        else:
            record = record_of(replace(pending, stamp=before), reading)
        if record.has_rows and not record.reload_problems:
            writer.accept()
            with_rows.append(record)
        else:
            writer.discard()
        records.append(record)
    base_files = _stored(place, writer.finish())
    if not with_rows:
        return Loaded(None, tuple(records), frozenset(changed))

    part = Part(base_files, {}, tuple(record.id for record in with_rows))
    with _engine(place, step.job, [part], with_rows) as engine:
        tables = fingerprints(place.settings, Stage.CAPTURE)
        part = _derived(place, engine, part, Stage.CAPTURE, tables, folder)
        engine.need(["_extents"])
        idle = engine.records("SELECT capture FROM _extents WHERE kernels = 0")
    without_kernels = {row["capture"] for row in idle}
    records = [_checked(r) if r.id in without_kernels else r for r in records]
    return Loaded(part, tuple(records), frozenset(changed))


def _checked(record: CaptureRecord) -> CaptureRecord:
    """Kernels that were described may still turn out never to have run."""
    if not record.has_kernels:
        return record
    path = record.facts["path"]
    message = f"{Path(path).name}: describes kernels, but the device recorded no run of any"
    return replace(
        record,
        has_kernels=False,
        facts=record.facts | {"status": "partial"},
        problems=(*record.problems, Problem(path, "warning", message)),
    )


def _refresh(place: Workplace, step: RefreshDetails) -> Part:
    folder = _new_folder(place, step.job, "part")
    with _engine(place, step.job, [_lacking(step.part, step.tables)], step.records) as engine:
        return _derived(place, engine, step.part, Stage.CAPTURE, step.tables, folder)


def _summarise(place: Workplace, step: SummariseJob) -> Part:
    job = step.job
    summary = _lacking(job.summary or Part({}, {}), step.tables)
    records = list(job.captures.values())
    folder = _new_folder(place, job.name, "summary")
    with _engine(place, job.name, [*job.parts, summary], records, step.threads) as engine:
        problems = [
            _identity(job.name, record) | vars(problem)
            for record in records
            for problem in record.problems + record.reload_problems
        ]
        engine.provide(READ_PROBLEMS, problems)
        return _derived(place, engine, summary, Stage.JOB, step.tables, folder)


@contextmanager
def _engine(
    place: Workplace,
    job: str,
    parts: Iterable[Part],
    records: Sequence[CaptureRecord],
    threads: int = 1,
) -> Iterator[Engine]:
    memory = int(place.memory_bytes * _DUCKDB_SHARE)
    files = table_files(place.root, parts)
    engine = Engine(
        job, files, place.settings, scratch=place.scratch, memory_bytes=memory, threads=threads
    )
    with closing(engine):
        engine.provide(CAPTURE_FACTS, [r.facts | _identity(job, r) for r in records])
        yield engine


def _identity(job: str, record: CaptureRecord) -> dict[str, Any]:
    return {"job": job, "rank": record.facts["rank"], "capture": record.id}


def _lacking(part: Part, tables: Collection[str]) -> Part:
    """Leave out the tables that are about to be made again."""
    files = {name: path for name, path in part.files.items() if name not in tables}
    return replace(part, files=files)


def _derived(
    place: Workplace,
    engine: Engine,
    part: Part,
    stage: Stage,
    tables: Collection[str],
    folder: Path,
) -> Part:
    files = _lacking(part, tables).files | _stored(place, derive(engine, tables, folder))
    sync(folder)
    return replace(part, files=files, recipes=fingerprints(place.settings, stage))


def _new_folder(place: Workplace, job: str, prefix: str) -> Path:
    folder = place.root / new_path(job, prefix)
    folder.mkdir(parents=True)
    return folder


def _stored(place: Workplace, files: dict[str, Path]) -> dict[str, str]:
    for path in files.values():
        sync(path)
    return {name: str(path.relative_to(place.root)) for name, path in files.items()}
