"""Get the captures of a damaged manifest back from another: a restored copy, or an older one."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from rankhouse.warehouse.files import DamageError
from rankhouse.warehouse.index import Entry, entry_of
from rankhouse.warehouse.layout import attempt_of_manifest
from rankhouse.warehouse.manifest import Job, read_listed_manifest
from rankhouse.warehouse.mending import check_files, is_base


def files_of_older_manifests(root: Path, name: str, entry: Entry) -> set[str]:
    """Return the job's other manifests that are still on disk, with the files that they list."""
    beside = (str(path.relative_to(root)) for path in (root / entry.manifest).parent.glob("*.json"))
    return {
        file
        for path, job in _readable(root, beside)
        if job.name == name
        for file in entry_of(job, path, None).all_files
    }


def recover(root: Path, job: Job) -> Job:
    """Add each missing capture whose rows are whole in a manifest among the job's remains."""
    for _, other in _readable(root, job.remains.files if job.remains else ()):
        for batch in other.whole_batches:
            missing = job.remains.missing_from(job.captures) if job.remains else {}
            # An older manifest may hold an earlier load of a capture, from other files.
            same = {
                key: other.captures[key]
                for key in batch.captures
                if key in missing
                and set(missing[key].marks) <= set(other.captures[key].marks)
                and missing[key].role_count == len(other.captures[key].roles)
            }
            if same and not any(map(is_base, check_files(root, batch)[1])):
                own_rows = batch.without(set(batch.captures) - same.keys())
                job = job.without(same).including(same.values(), own_rows)
    return job


def _readable(root: Path, paths: Iterable[str]) -> Iterator[tuple[str, Job]]:
    for path in sorted(paths, reverse=True):
        if attempt_of_manifest(path) is not None:
            with suppress(DamageError):  # the job stays short of captures, and its problem says so
                yield path, read_listed_manifest(root, path)
