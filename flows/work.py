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
    Pending,
    RefreshDetails,
    Step,
    StepError,
    SummariseJob,
    Workplace,
)
from rankhouse.schemas.bookkeeping import CAPTURE_FACTS, READ_PROBLEMS
from rankhouse.schemas.model import Stage
from rankhouse.sources.capture import stamp
from rankhouse.sources.outcome import Reading, refusal
from rankhouse.sources.reading import read_capture
from rankhouse.transforms.engine import Engine
from rankhouse.transforms.recipes import fingerprints
from rankhouse.transforms.runner import derive
from rankhouse.warehouse.manifest import CaptureRecord, Part, new_path, table_files
from rankhouse.warehouse.part_writer import PartWriter
from rankhouse.warehouse.state import sync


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
    records: dict[str, CaptureRecord] = {}
    accepted: dict[str, tuple[Pending, Reading]] = {}
    changed = set()
    for planned in step.pending:
        capture = planned.capture
        pending = replace(planned, stamp=stamp(capture))
        writer.capture = capture.id
        reading = read_capture(
            capture, writer, hints=pending.hints, scratch=place.scratch, memory_bytes=_share(place)
        )
        if stamp(capture).fingerprint != pending.stamp.fingerprint:
            changed.add(capture.id)
            cause = "changed while it was read. Ingest again when it is complete"
            records[capture.id] = record_of(pending, refusal(capture, cause), retry="always")
        else:
            records[capture.id] = record_of(pending, reading)
        if records[capture.id].has_rows and not records[capture.id].reload_problems:
            writer.accept()
            accepted[capture.id] = (pending, reading)
        else:
            writer.discard()

    part = Part(_stored(place, writer.finish()), {}, tuple(accepted))
    if accepted:
        with _engine(place, step.job, [part], [records[key] for key in accepted]) as engine:
            tables = fingerprints(place.settings, Stage.CAPTURE)
            part = _derived(place, engine, part, Stage.CAPTURE, tables, folder)
            engine.need(["_extents", "_doubts"])
            for row in engine.records("SELECT capture FROM _doubts WHERE is_loss"):
                record = records[row["capture"]]
                records[record.id] = replace(record, facts=record.facts | {"status": "partial"})
            for row in engine.records("SELECT capture FROM _extents WHERE kernels = 0"):
                pending, reading = accepted[row["capture"]]
                records[row["capture"]] = record_of(pending, reading.with_no_kernel_run())
        part = part.without({key for key in accepted if records[key].reload_problems})
    return Loaded(part if part.captures else None, tuple(records.values()), frozenset(changed))


def _share(place: Workplace) -> int:
    """DuckDB's memory. The rest goes to the libraries and to what DuckDB does not count."""
    return place.memory_bytes // 2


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
    files = table_files(place.root, parts)
    engine = Engine(
        job,
        files,
        place.settings,
        scratch=place.scratch,
        memory_bytes=_share(place),
        threads=threads,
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
