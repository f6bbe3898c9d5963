"""Grow a warehouse to thousands of jobs, by copying the Parquet files of one job.

Ingesting 10,000 jobs would take hours. The copies get their own names, ids and paths, and are
then checked, packed and published by the pipeline itself.

    python benchmarks/history.py WAREHOUSE LOAD JOBS
"""

import shutil
import sys
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import rankhouse
from rankhouse.flows.executors.choice import open_executor
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline.ingest import Pipeline
from rankhouse.sources.source import capture_id
from rankhouse.warehouse.files import StoredFile, measure
from rankhouse.warehouse.layout import new_path
from rankhouse.warehouse.manifest import FileSet, Job, read_manifest
from rankhouse.warehouse.state import read_state
from rankhouse.warehouse.writer import open_writer

# With the first job they make 1,000: a large pack, a small one, and eight jobs not yet packed.
_LAST_ROUNDS = (943, 48, 8)
_ROUND = 1000


def grow(root: Path, load: Path, count: int) -> None:
    """Write a warehouse of the load's one job, or of thousands. One rank of each is reloaded."""
    kept = root.with_name("original")
    for folder in filter(Path.exists, (root, kept)):
        shutil.rmtree(folder)
    rankhouse.ingest(load, root, prefect=False)
    next(load.glob("*/*/*/ascend*.db")).touch()
    rankhouse.ingest(load, root, prefect=False)
    ((_, entry),) = read_state(root).jobs.items()
    original = read_manifest(root, entry.manifest)
    shutil.copytree(root, kept)
    first = 1
    for size in (*[_ROUND] * (count // _ROUND - 1), *_LAST_ROUNDS) if count > 1 else ():
        _publish_copies(root, kept, original, range(first, first + size))
        first += size
    with open_writer(root, "benchmark") as writer:
        writer.collect_garbage(0)


def _publish_copies(root: Path, source: Path, original: Job, numbers: range) -> None:
    options = IngestOptions((), root)
    with open_writer(root, "benchmark") as writer, closing(open_executor(options)) as executor:
        pipeline = Pipeline(writer, options, writer.state.settings, executor)
        copy = partial(_copy_job, root, source, original, writer.scratch().name)
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            for job in pool.map(copy, (f"job{number}" for number in numbers), chunksize=8):
                pipeline.draft.change(job)
        pipeline.pack()
        if problems := pipeline.publish().problems:
            raise RuntimeError(problems)


def _copy_job(root: Path, source: Path, original: Job, attempt: str, name: str) -> Job:
    ids = {key: capture_id(name + key) for key in original.captures}
    folder = f"/profiles/{name}"

    def copied(file_set: FileSet) -> FileSet:
        own = new_path(name, "batch", attempt)
        (root / own).mkdir(parents=True)
        files = {}
        for table, file in file_set.files.items():
            path = f"{own}/{table}.parquet"
            rows = _renamed(_read(source / file.path), name, ids)
            pq.write_table(rows, root / path, compression="zstd", store_schema=False)
            files[table] = measure(root, StoredFile(path))
        return replace(file_set, files=files, captures=tuple(ids[c] for c in file_set.captures))

    captures = [
        replace(
            each,
            id=ids[key],
            parent=folder,
            facts=replace(each.facts, path=f"{folder}/{Path(each.facts.path).name}"),
            marks=tuple(capture_id(name + mark) for mark in each.marks),
        )
        for key, each in original.captures.items()
    ]
    return replace(
        original,
        name=name,
        folder=folder,
        captures={each.id: each for each in captures},
        batches=tuple(map(copied, original.batches)),
        summary=copied(original.summary),
        runs={ids[key]: run for key, run in original.runs.items()},
    )


@cache
def _read(path: Path) -> pa.Table:
    return pq.ParquetFile(path).read()


def _renamed(rows: pa.Table, job: str, ids: Mapping[str, str]) -> pa.Table:
    rows = rows.set_column(0, "job", pa.repeat(job, len(rows)))
    if "capture" not in rows.column_names:
        return rows
    new = pa.array(ids.values()).take(pc.index_in(rows["capture"], pa.array(ids)))
    return rows.set_column(rows.column_names.index("capture"), "capture", new)


if __name__ == "__main__":
    grow(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
