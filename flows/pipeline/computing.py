"""Bring the derived tables of one stage up to date, within a worker. This imports DuckDB."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from rankhouse.flows.pipeline.phases import WorkItem
from rankhouse.schemas import TABLES
from rankhouse.schemas.bookkeeping import CAPTURE_FACTS, PUBLISHED_RUNS, READ_PROBLEMS
from rankhouse.schemas.model import Stage
from rankhouse.schemas.staging import BORROWED_STEPS
from rankhouse.sources.capture import Capture
from rankhouse.transforms.engine.definitions import known, version_with
from rankhouse.transforms.engine.graph import Graph
from rankhouse.transforms.engine.mentions import names_in
from rankhouse.transforms.engine.runner import derive
from rankhouse.transforms.engine.session import Session
from rankhouse.transforms.engine.sharing import cut_by_job
from rankhouse.warehouse.files import seal, sync
from rankhouse.warehouse.manifest import VERSION, FileSet, table_files

Row = dict[str, Any]


class Share(NamedTuple):
    """What one job brings to a pass."""

    captures: Sequence[Capture]
    files: FileSet  # the one to bring up to date
    folder: Path  # for the new files
    batches: Sequence[FileSet] = ()  # those that a summary reads
    published_runs: Sequence[Mapping[str, object]] = ()


class Updated(NamedTuple):
    files: dict[str, FileSet]  # by job
    answers: list[list[Row]]  # by question


def update(
    item: WorkItem,
    stage: Stage,
    shares: Mapping[str, Share],
    threads: int,
    questions: Sequence[str] = (),
) -> Updated:
    """Compute the tables whose fingerprint has changed, and then run the small queries."""
    pa.default_memory_pool().release_unused()  # DuckDB has an allocator of its own
    with tempfile.TemporaryDirectory(dir=item.scratch) as scratch:
        file_sets = [each for share in shares.values() for each in (*share.batches, share.files)]
        files = table_files(item.root, file_sets)
        # The other half of the memory goes to the libraries, and to what DuckDB does not count.
        memory_bytes = item.memory_bytes // 2
        session = Session(list(shares), files, item.settings, Path(scratch), memory_bytes, threads)
        try:
            with closing(session):
                _provide_records(session, shares)
                updated = _update_files(item, session, stage, shares)
                session.need(known(name for sql in questions for name in names_in(sql)))
                return Updated(updated, [session.records(sql) for sql in questions])
        except duckdb.OutOfMemoryException:
            if threads == 1:
                raise
    return update(item, stage, shares, 1, questions)  # one query at a time needs less


def _provide_records(session: Session, shares: Mapping[str, Share]) -> None:
    facts, problems, borrowed_steps = [], [], []
    for job, share in shares.items():
        for capture in share.captures:
            owner = {"job": job, "rank": capture.facts.rank, "capture": capture.id}
            facts.append(capture.facts.as_dict() | owner)
            problems += [owner | vars(each) for each in capture.problems + capture.reload_problems]
            borrowed_steps += [owner | step for step in capture.borrowed_steps]
    published = [row for share in shares.values() for row in share.published_runs]
    for table, rows in (
        (CAPTURE_FACTS, facts),
        (READ_PROBLEMS, problems),
        (BORROWED_STEPS, borrowed_steps),
        (PUBLISHED_RUNS, published),
    ):
        if rows:
            session.provide(table, rows)


def _update_files(
    item: WorkItem, session: Session, stage: Stage, shares: Mapping[str, Share]
) -> dict[str, FileSet]:
    wanted = Graph(item.settings).fingerprints(stage)
    stale = {
        name
        for share in shares.values()
        for name in wanted
        if share.files.fingerprints.get(name) != wanted[name]
    }
    written = _derived(session, stale, {job: share.folder for job, share in shares.items()})
    updated = {}
    for job, (_, old, folder, *_) in shares.items():
        files = {name: file for name, file in old.files.items() if name in TABLES.keys() - stale}
        if stale:
            # The catalog goes by file names, so a file with its table's earlier name is copied.
            renamed = {
                name: Path(shutil.copyfile(item.root / file.path, folder / f"{name}.parquet"))
                for name, file in files.items()
                if Path(file.path).stem != name
            }
            for name, path in (written[job] | renamed).items():
                files[name] = seal(item.root, path, durably=not session.is_shared)
            if not session.is_shared:
                sync(folder)
        updated[job] = replace(
            old,
            files=files,
            fingerprints=wanted | {VERSION: version_with(item.settings)},
            too_little_memory=item.memory_bytes if session.lacked_memory else old.too_little_memory,
        )
    return updated


def _derived(
    session: Session, tables: set[str], folders: Mapping[str, Path]
) -> dict[str, dict[str, Path]]:
    """Write the tables into each job's folder, and return the files by job and table."""
    if not tables:
        return {}
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    if len(folders) > 1:
        return cut_by_job(derive(session, tables, session.scratch), folders)
    return {job: derive(session, tables, folder) for job, folder in folders.items()}
