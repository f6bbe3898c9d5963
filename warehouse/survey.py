"""Compare `warehouse.json` with the files on disk, as every writer does before it changes anything.

The manifests are the truth, and `warehouse.json` is their index. If that is lost, or is an older
copy, each job's newest manifest is adopted. A file that nothing explains is kept, and named.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from rankhouse.schemas.errors import Problem
from rankhouse.warehouse.files import DamageError
from rankhouse.warehouse.index import Entry, entry_of
from rankhouse.warehouse.layout import PACKS_FOLDER, attempt_of_manifest
from rankhouse.warehouse.manifest import FileSet, Job, read_listed_manifest, read_manifest
from rankhouse.warehouse.mending import check_files
from rankhouse.warehouse.state import Pack, State


def unlisted_among(paths: Iterable[str], state: State) -> set[str]:
    return set(paths) - state.live_files() - state.retired.keys()


def adopt(root: Path, state: State, unlisted: set[str]) -> tuple[State, list[str]]:
    """Return the state with what the unlisted manifests add, and the jobs that this changes."""
    found = sorted(_read_manifests(root, unlisted), key=lambda each: _age(root, each[1].manifest))
    jobs, settings, older, changed = dict(state.jobs), state.settings, [], set()
    for job, entry in found:
        listed = state.jobs.get(job.name)
        if listed and _attempt(entry) < _attempt(listed):
            older.append(entry)
            continue
        older += [jobs[job.name]] if job.name in jobs else []
        jobs[job.name], settings = entry, job.settings or settings
        changed.add(job.name)
    for name in [name for name in changed if not jobs[name].captures]:
        older.append(jobs.pop(name))  # a manifest without captures says that the job is gone

    claimed = {capture.id for name in changed & jobs.keys() for capture in jobs[name].captures}
    for name in jobs.keys() - changed:
        if jobs[name].captures and all(capture.id in claimed for capture in jobs[name].captures):
            older.append(jobs.pop(name))  # the job has been given another name since
            changed.add(name)

    # An older manifest's files may go only if each of its captures is loaded or was dropped.
    explained = {capture for job, _ in found for capture in job.dropped}
    wanted = {capture.id for entry in older for capture in entry.captures}
    for entry in jobs.values():
        own = {capture.id for capture in entry.captures}
        if own & wanted and _is_whole(root, entry):
            explained |= own
    superseded = {path for path in unlisted if path.startswith(f"{PACKS_FOLDER}/")}  # only copies
    for entry in older:
        if all(capture.id in explained for capture in entry.captures):
            superseded.update(entry.all_files)
    if not (changed or superseded):
        return state, []
    packs = [pack.without(changed) for pack in state.packs]
    state = replace(state, jobs=jobs, packs=packs, settings=settings, catalog="")
    live = state.live_files()
    retired = state.retired | dict.fromkeys(superseded, time.time())
    retired = {path: since for path, since in retired.items() if path not in live}
    return replace(state, retired=retired), sorted(changed)


def _read_manifests(root: Path, unlisted: set[str]) -> Iterator[tuple[Job, Entry]]:
    for path in unlisted:
        if attempt_of_manifest(path) is not None:
            try:
                job = read_manifest(root, path)
            except DamageError:
                continue  # it stays unlisted, and is named with its files
            yield replace(job, batches=()), entry_of(job, path, (root / path).stat().st_size)


def _is_whole(root: Path, entry: Entry) -> bool:
    try:
        job = read_listed_manifest(root, entry.manifest)
    except DamageError:
        return False
    return not job.remains and not any(check_files(root, batch)[1] for batch in job.batches)


def _attempt(entry: Entry) -> str:
    return attempt_of_manifest(entry.manifest) or ""


def _age(root: Path, manifest: str) -> tuple[str, int]:
    """Order manifests from old to new. Those of format 1 have only the file's time to go by."""
    attempt = attempt_of_manifest(manifest) or ""
    return attempt, 0 if attempt else (root / manifest).stat().st_mtime_ns


def looks_whole(root: Path, sizes: Mapping[str, int | None]) -> bool:
    """Whether all these files exist and have their sizes. This is quick, since none is read."""
    for path, size in sizes.items():
        try:
            if os.stat(f"{root}/{path}").st_size != size and size is not None:
                return False
        except OSError:
            return False
    return True


def pack_damage(root: Path, pack: Pack, *, read: bool) -> DamageError | None:
    """Return a fault of the pack. Without `read`, only a missing file or a wrong size shows."""
    if not read and looks_whole(root, {file.path: file.size for file in pack.files.values()}):
        return None
    return next(iter(check_files(root, FileSet(pack.files))[1].values()), None)


def unlisted_warnings(root: Path, unlisted: Iterable[str]) -> Iterator[Problem]:
    """Name the unlisted files, with one warning for each job's folder."""
    by_folder = defaultdict(list)
    for path in sorted(unlisted):
        by_folder[Path(*Path(path).parts[:3])].append(path)
    for folder, paths in by_folder.items():
        yield Problem(
            str(root / folder),
            "warning",
            f"{folder.name}: no readable manifest lists {len(paths):,} of the files here, such as "
            f"{paths[0]}. They are kept, since they may have been published. Restore their "
            "manifest from a backup, or delete them",
        )
