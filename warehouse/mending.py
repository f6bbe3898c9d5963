"""Make a job ready to be changed: check its files, unbundle them, and set aside what is damaged.

Nothing is ever computed or copied from a file that has not passed this check, so damage cannot
spread into new files, which would have good checksums.
"""

from dataclasses import replace
from pathlib import Path

from rankhouse.schemas import TABLES
from rankhouse.schemas.model import Stage
from rankhouse.warehouse.files import DamageError, StoredFile, checked, chunks_of, seal, sync
from rankhouse.warehouse.layout import new_path
from rankhouse.warehouse.manifest import VERSION, FileSet, Job


def check_files(
    root: Path, file_set: FileSet
) -> tuple[dict[str, StoredFile], dict[str, DamageError]]:
    """Return the files that are whole and the faults of the others, both by table."""
    whole, faults = {}, {}
    for table, file in file_set.files.items():
        try:
            whole[table] = checked(root, file)
        except DamageError as error:
            faults[table] = error
    return whole, faults


def is_base(table: str) -> bool:
    return table in TABLES and TABLES[table].stage is Stage.BASE


def mend(root: Path, job: Job, attempt: str) -> tuple[Job, list[DamageError]]:
    """Return the job as workers can use it, and the damage that was not known before.

    A damaged derived file is forgotten, so that it is computed again. A batch with a damaged base
    file is set aside, and its captures are read again as soon as an ingest finds their sources.
    """
    captures, summary_holds = dict(job.captures), True
    file_sets = []
    found: list[DamageError] = []
    for old in (*job.batches, job.summary):
        whole, faults = check_files(root, old)
        found += [] if old.damage else faults.values()
        if lost := [error for table, error in faults.items() if is_base(table)]:
            new = replace(old, damage=old.damage or _why_set_aside(root, lost[0]))
        else:
            stale = {*faults, VERSION} if faults else set()
            new = replace(
                old,
                files=_unbundled(root, whole, new_path(job.name, "tables", attempt)),
                fingerprints={name: f for name, f in old.fingerprints.items() if name not in stale},
                damage=None,
            )
        if new.damage != old.damage:
            summary_holds = False
            for key in new.captures:
                captures[key] = replace(captures[key], retry="always" if new.damage else None)
        file_sets.append(new)
    *batches, summary = file_sets
    summary = summary if summary_holds else FileSet()
    return replace(job, captures=captures, batches=tuple(batches), summary=summary), found


def _why_set_aside(root: Path, error: DamageError) -> str:
    return (
        f"its stored rows are set aside, since {error.path.relative_to(root)} in the warehouse "
        f"{error.cause}. Ingest its sources again, or restore that file from a backup and run "
        "`rankhouse verify --repair`, or drop the run"
    )


def _unbundled(root: Path, files: dict[str, StoredFile], folder: str) -> dict[str, StoredFile]:
    """Give each bundled file a file of its own again, since DuckDB cannot read a bundle."""
    own = {}
    for table, file in files.items():
        if file.is_bundled:
            (root / folder).mkdir(exist_ok=True)
            path = root / folder / f"{table}.parquet"
            path.write_bytes(b"".join(chunks_of(root, file)))
            own[table] = seal(root, path)
    if own:
        sync(root / folder)
    return files | own
