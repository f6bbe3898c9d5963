"""Keep the small tables of many jobs in few files.

A job has about fifty tables, most of them tiny. When it is packed, its small files are joined end
to end into one bundle, and their rows are copied into a pack that it shares with other jobs.
Queries read the pack. The bundle is the job's own, so damage to a pack loses nothing.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rankhouse.schemas import TABLES
from rankhouse.schemas.model import Table
from rankhouse.transforms.engine.definitions import built_in_version
from rankhouse.transforms.engine.sql_text import TableFile, literal, select_files
from rankhouse.warehouse.files import chunks_of, sync
from rankhouse.warehouse.layout import new_path
from rankhouse.warehouse.manifest import FileSet, Job
from rankhouse.warehouse.state import Pack

LEAST_JOBS = 16  # packing waits until this many jobs have come, changed or gone
_SMALL_TABLE_BYTES = 10**6
_MOST_JOBS, _MOST_BYTES = 2048, 256 * 10**6
_FOOTER_BYTES_PER_COLUMN = 120
_MERGE_RATIO = 8


def small_tables(job: Job) -> dict[str, int]:
    """Return the tables of a job that are worth packing, with their bytes."""
    sizes: Counter[str] = Counter()
    for file_set in job.file_sets:
        sizes.update({table: file.size or 0 for table, file in file_set.files.items()})
    return {table: size for table, size in sizes.items() if size <= _SMALL_TABLE_BYTES}


def packed_size(job: Job) -> int:
    """Estimate the bytes that a job adds to a pack. Its own files are mostly footers."""
    return sum(
        max(0, size - _FOOTER_BYTES_PER_COLUMN * len(TABLES[table].stored_columns))
        for table, size in small_tables(job).items()
        if TABLES[table].is_public
    )


def to_rewrite(packs: Iterable[Pack], new_jobs: int) -> list[Pack]:
    """Choose the packs that hide rows or are outdated, and those worth merging with the new jobs.

    Each pack costs a query a millisecond, and a merge copies all its rows. So a pack is merged
    once the new jobs and those of smaller packs amount to an eighth of its own.
    """
    chosen, jobs = [], new_jobs
    for pack in sorted(packs, key=lambda each: len(each.jobs)):
        has_room = len(pack.jobs) <= _MOST_JOBS / 2 and sum(pack.jobs.values()) <= _MOST_BYTES / 2
        is_stale = pack.hidden or pack.version != built_in_version()
        if is_stale or (has_room and len(pack.jobs) <= _MERGE_RATIO * jobs):
            chosen.append(pack)
            jobs += len(pack.jobs)
    return chosen


def into_packs(sizes: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """Split jobs, given with their bytes, among packs. Neighbours by name stay together."""
    members: dict[str, int] = {}
    total = 0
    for name, size in sorted(sizes.items()):
        if members and (len(members) == _MOST_JOBS or total + size > _MOST_BYTES):
            yield members
            members, total = {}, 0
        members[name], total = size, total + size
    if members:
        yield members


def select_packs(
    root: Path,
    table: Table,
    packs: Sequence[Pack],
    only: Collection[str] | None = None,
    false: str = "false",
) -> list[str]:
    """Return the query, if any, for a table's rows in these packs, or for `only` some jobs'.

    No job is in two packs, not even hidden, so one filter serves all the packs.
    """
    files, hidden = [], []
    for pack in packs:
        if file := pack.files.get(table.name):
            files.append(TableFile(root / file.path, (), pack.version != built_in_version()))
            hidden += pack.hidden
    if not files or (only is not None and not only):
        return []
    rows = select_files(table.with_stored_run(), files, false=false)
    names, test = (hidden, "NOT IN") if only is None else (only, "IN")
    return [f"FROM ({rows}) WHERE job {test} ({', '.join(map(literal, names))})" if names else rows]


def run_lookup(runs: Mapping[str, int]) -> list[str]:
    """Return the statements that define `_run_of(capture)`, which is 1 unless `runs` says more.

    A join would shuffle the rows of a table. A capture's position in an enum finds its run without
    one, and costs nothing in a query that does not ask for the run.
    """
    if not runs:
        return []
    return [
        f"CREATE TYPE _capture_id AS ENUM ({', '.join(map(literal, runs))})",
        f"CREATE OR REPLACE MACRO _run_of(capture) AS coalesce(('{list(runs.values())}'::BIGINT[])"
        "[enum_code(try_cast(capture AS _capture_id))::BIGINT + 1], 1)",
    ]


def with_run(table: Table, rows: str) -> str:
    return f"SELECT *, _run_of(capture) AS run FROM ({rows})" if table.gains_run else rows


def bundle(root: Path, job: Job, attempt: str) -> Job:
    """Write the job's small files into a bundle, and return the job that lists them there."""
    path, small = f"{new_path(job.name, 'tables', attempt)}.bundle", small_tables(job)
    with (root / path).open("wb") as stream:

        def bundled(file_set: FileSet) -> FileSet:
            files = dict(file_set.files)
            for table in (table for table in files if table in small and not file_set.damage):
                own, files[table] = (
                    files[table],
                    files[table]._replace(path=path, offset=stream.tell()),
                )
                stream.writelines(chunks_of(root, own))
            return replace(file_set, files=files)

        job = replace(job, batches=tuple(map(bundled, job.batches)), summary=bundled(job.summary))
    sync(root / path)
    return job
