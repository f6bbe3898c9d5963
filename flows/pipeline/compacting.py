"""The phases that keep files few: merging a job's batches, and packing the small tables of jobs.

Neither changes a row. If one fails, the files stay as they are, and a warning says so.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rankhouse.flows.pipeline.draft import Draft
from rankhouse.flows.pipeline.phases import Phases, WorkItem
from rankhouse.schemas.errors import Problem
from rankhouse.warehouse import packs
from rankhouse.warehouse.manifest import FileSet, Job
from rankhouse.warehouse.state import Pack
from rankhouse.warehouse.survey import pack_damage

_SMALL_BATCH_BYTES = 10**6
_MANY_SMALL_BATCHES = 8
# A batch is computed again as a whole, so a merged one must not outgrow those of an ingest.
_MERGED_BYTES, _MERGED_CAPTURES = 8 * 10**6, 400


@dataclass(frozen=True)
class MergeBatches(WorkItem):
    job: str
    batches: Sequence[FileSet]

    @property
    def label(self) -> str:
        return f"compact {self.job}"

    def perform(self) -> FileSet:
        from rankhouse.warehouse.compaction import Compactor  # only workers load DuckDB

        with tempfile.TemporaryDirectory(dir=self.scratch) as spill:
            compactor = Compactor(self.root, self.scratch.name, Path(spill), self.memory_bytes // 2)
            return compactor.merge_batches(self.job, self.batches)


@dataclass(frozen=True)
class WritePack(WorkItem):
    members: Mapping[str, int]
    unpacked: Sequence[Job]
    old_packs: Sequence[Pack]

    @property
    def label(self) -> str:
        return f"pack the small tables of {len(self.members)} jobs"

    def perform(self) -> tuple[Pack, list[Job]]:
        """Return the pack, and the jobs that were unpacked, now with their bundles."""
        from rankhouse.warehouse.compaction import Compactor

        with tempfile.TemporaryDirectory(dir=self.scratch) as spill:
            compactor = Compactor(self.root, self.scratch.name, Path(spill), self.memory_bytes // 2)
            pack = compactor.write_pack(self.members, self.unpacked, self.old_packs)
        return pack, [packs.bundle(self.root, job, self.scratch.name) for job in self.unpacked]


def merge_small_batches(draft: Draft, phases: Phases) -> None:
    items = [
        MergeBatches(*phases.context(), job.name, batches)
        for job in draft.sound_jobs()
        for batches in _batches_to_merge(job)
    ]
    for position, merged in phases.run("compacting jobs", items):
        item = items[position]
        if isinstance(merged, Exception):
            _warn(draft, item, merged)
        else:
            job = draft.jobs[item.job]
            others = [batch for batch in job.batches if batch not in item.batches]
            draft.jobs[job.name] = job.with_batches([*others, merged])


def _batches_to_merge(job: Job) -> Iterator[list[FileSet]]:
    """Yield the groups to write as one batch. Every batch that hides rows is in one."""
    small = [batch for batch in job.whole_batches if batch.size < _SMALL_BATCH_BYTES]
    groups = [[batch] for batch in job.whole_batches if batch.size >= _SMALL_BATCH_BYTES]
    if len(small) >= _MANY_SMALL_BATCHES or any(batch.superseded for batch in small):
        groups.append([])
        for batch in small:
            joined = [*groups[-1], batch]
            size, captures = sum(b.size for b in joined), sum(len(b.captures) for b in joined)
            if size > _MERGED_BYTES or captures > _MERGED_CAPTURES:
                groups.append([])
            groups[-1].append(batch)
    return (group for group in groups if group[1:] or any(batch.superseded for batch in group))


def is_time_to_pack(draft: Draft, *, for_any_hidden_rows: bool) -> bool:
    draft.hide_in_packs()
    hidden = {name for pack in draft.packs for name in pack.hidden}
    is_due = len(_unpacked_jobs(draft) | hidden) >= packs.LEAST_JOBS
    return is_due or bool(for_any_hidden_rows and hidden)


def _unpacked_jobs(draft: Draft) -> set[str]:
    closed = {
        name
        for name, entry in draft.entries.items()
        if entry.version == draft.version and not (entry.is_bundled or entry.is_set_aside)
    }
    closed -= {*draft.jobs, *draft.failed_jobs}
    return closed | {job.name for job in draft.sound_jobs()}


def check_what_packing_copies(draft: Draft) -> None:
    """Open the unpacked jobs, and check the packs that they may be merged with."""
    names = _unpacked_jobs(draft)
    for name in sorted(names):
        draft.open(name)
    draft.discard_damaged_packs(packs.to_rewrite(draft.packs, len(names)), read=True)


def pack_open_jobs(draft: Draft, phases: Phases) -> None:
    draft.hide_in_packs()
    jobs = {job.name: job for job in draft.sound_jobs()}
    old_packs = packs.to_rewrite(draft.packs, len(jobs))
    if any(pack_damage(phases.writer.root, pack, read=True) for pack in old_packs):
        return  # the choice has changed since the check, and the next check will find this
    sizes = {name: size for pack in old_packs for name, size in pack.jobs.items()}
    sizes |= {name: packs.packed_size(job) for name, job in jobs.items()}
    items = [
        WritePack(
            *phases.context(),
            members,
            [jobs[name] for name in members if name in jobs],
            [pack for pack in old_packs if not members.keys().isdisjoint(pack.jobs)],
        )
        for members in packs.into_packs(sizes)
    ]
    written = []
    for position, result in phases.run("packing small jobs", items):
        if isinstance(result, Exception):
            _warn(draft, items[position], result)
        else:
            written.append(result)
    if len(written) == len(items):  # all or none, or a job could end up in two packs
        draft.packs = [pack for pack in draft.packs if pack not in old_packs]
        draft.packs += sorted((pack for pack, _ in written), key=lambda pack: min(pack.jobs))
        draft.jobs |= {job.name: job for _, bundled in written for job in bundled}


def _warn(draft: Draft, item: MergeBatches | WritePack, error: Exception) -> None:
    message = f"could not {item.label}: {error}. Nothing is lost, and a later ingest tries again"
    draft.notices.append(Problem(str(item.root), "warning", message))
