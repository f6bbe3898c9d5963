"""The next state of a warehouse, while it is being made. Only the jobs that change are read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from rankhouse.flows.pipeline.folder_problems import renewed_problems
from rankhouse.schemas.errors import Problem, RankhouseError
from rankhouse.sources.capture import Capture
from rankhouse.transforms.engine.definitions import version_with
from rankhouse.transforms.engine.settings import Settings
from rankhouse.warehouse.files import DamageError
from rankhouse.warehouse.manifest import FileSet, Job, read_listed_manifest
from rankhouse.warehouse.mending import mend
from rankhouse.warehouse.recovery import files_of_older_manifests, recover
from rankhouse.warehouse.state import Pack, State, set_aside_problem
from rankhouse.warehouse.survey import looks_whole, pack_damage
from rankhouse.warehouse.writer import Writer


def job_problem_key(job: str) -> str:
    return f"job {job}"


class Draft:
    def __init__(self, writer: Writer, settings: Settings) -> None:
        self.settings, self.version = settings, version_with(settings)
        self.entries = dict(writer.state.jobs)  # as published, or newly set aside
        self.jobs: dict[str, Job] = {}  # the open ones: their files are checked and unbundled
        self.job_of = {each.id: name for name, job in self.entries.items() for each in job.captures}
        self.packs = list(writer.state.packs)
        self.problems = dict(writer.state.problems)
        self.changed_jobs: set[str] = set()  # whose rows differ from the published ones
        self.failed_jobs: dict[str, Problem] = {}  # whose tables could not be computed
        self.notices = list(writer.notices)  # told once, and not stored
        self._writer, self._published = writer, writer.state
        self._last_runs = dict(writer.state.last_runs)
        self._as_opened: dict[str, Job] = {}
        self._damage: dict[str, list[DamageError]] = {}  # by job
        self._exchanges: set[frozenset[str]] = set()  # pairs of jobs between which captures moved

    def read(self, name: str) -> Job | None:
        """Return a job to look at. With no readable manifest, set it aside and return None."""
        if name in self.jobs or name not in self.entries:
            return self.jobs.get(name)
        root, entry = self._writer.root, self.entries[name]
        try:
            return recover(root, replace(read_listed_manifest(root, entry.manifest), dropped=()))
        except DamageError as error:
            kept = files_of_older_manifests(root, name, entry).union(entry.kept)
            entry = replace(entry, kept=sorted(kept - entry.files.keys()))
            self.entries[name] = entry.set_aside(set_aside_problem(name, error))
            if not (job := recover(root, entry.salvaged(name))).captures:
                return None
            message = f"job {name} is taken from an older manifest, since its latest {error.cause}"
            self.notices.append(Problem(str(error.path), "warning", message))
            return job

    def open(self, name: str) -> Job | None:
        """Return a job to change. Its damaged files are then to be made again, or are set aside."""
        if name not in self.jobs and (job := self.read(name)):
            self._as_opened[name] = job
            self.jobs[name], damage = mend(self._writer.root, job, self._writer.scratch().name)
            if damage:
                self._damage[name] = damage
        return self.jobs.get(name)

    def open_damaged(self) -> None:
        """Open each job that has a file missing or cut short, or that was found damaged before."""
        for name, entry in self._published.jobs.items():
            if entry.problem or not looks_whole(self._writer.root, entry.files):
                self.open(name)
        for name in self._published.jobs_without_pack():
            self.open(name)
        self.discard_damaged_packs(self.packs, read=False)

    def discard_damaged_packs(self, packs: Sequence[Pack], *, read: bool) -> None:
        """Check the packs by their sizes, or with `read` by their checksums."""
        for pack in list(packs):
            if error := pack_damage(self._writer.root, pack, read=read):
                self.packs.remove(pack)
                message = f"a pack is made again from its jobs' own files, since {error}"
                self.notices.append(Problem(str(error.path), "warning", message))
                for name in pack.jobs:
                    self.open(name)

    def add(
        self, name: str, folder: str | None, captures: Sequence[Capture], batch: FileSet | None
    ) -> None:
        """Put a batch into its job. A capture whose reload failed stays where its rows are."""
        fresh = {capture.id: capture for capture in captures if not capture.reload_problems}
        for old_name in {self.job_of[key] for key in fresh if key in self.job_of}:
            if old := self.open(old_name):
                self.change(old.without(fresh))
                self._exchanges.add(frozenset((old_name, name)))
        if fresh:
            job = self.open(name) or self._blank(name, folder)
            self.change(job.including(fresh.values(), batch))
        for capture in captures:
            if capture.reload_problems and (kept := self.open(self.job_of[capture.id])):
                self.change(kept.including([capture]))

    def relocate(self, captures: Sequence[Capture], folders: Mapping[str, str | None]) -> None:
        """Replace the records of captures that have moved, and the folders of their jobs."""
        by_job = defaultdict(list)
        for capture in captures:
            by_job[self.job_of[capture.id]].append(capture)
        for name, moved in by_job.items():
            if job := self.open(name):
                # Opening the job may just have asked for a capture to be read again.
                records = [replace(each, retry=job.captures[each.id].retry) for each in moved]
                self.change(replace(job.including(records), folder=folders[name]))
                old, new = job.captures[moved[0].id].parent, moved[0].parent
                message = (
                    f"job {name}: {len(moved)} of its captures have left their place in {old} and "
                    f"are now in {new}. They are kept as the same captures"
                )
                self.notices.append(Problem(new, "warning", message))

    def drop(self, name: str) -> None:
        self._last_runs.pop(name, None)
        if entry := self.entries.get(name):
            self.change(Job(name, None, dropped=tuple(each.id for each in entry.captures)))
        self.note_success([name])
        self._damage.pop(name, None)

    def drop_captures(self, name: str, captures: Collection[str]) -> None:
        if not (job := self.open(name)):
            raise RankhouseError(
                f"job {name} has a damaged manifest, so it can only be dropped whole"
            )
        runs = {key: run for key, run in job.runs.items() if key not in captures}
        rest = replace(job.without(captures), runs=runs, dropped=tuple(captures))
        if not rest.captures:
            if rest.remains and rest.remains.captures.keys() - set(captures):
                raise RankhouseError(
                    f"job {name} has no other run, but still keeps the files of captures that it "
                    "lost. Get those back first, as `rankhouse status` says, or drop the whole job"
                )
            self.drop(name)
            self._last_runs[name] = job.last_run
        else:
            self.change(rest)

    def change(self, job: Job) -> None:
        self.jobs[job.name] = job
        self.changed_jobs.add(job.name)

    def sound_jobs(self) -> list[Job]:
        """Return the open jobs that have captures, and have not failed."""
        return [j for j in self.jobs.values() if j.captures and j.name not in self.failed_jobs]

    def fail(self, name: str, error: Exception) -> None:
        message = f"job {name} is left as it was, since its tables cannot be computed: {error}"
        self.failed_jobs[name] = Problem(self.jobs[name].folder or name, "error", message)
        self.problems[job_problem_key(name)] = (self.failed_jobs[name],)

    def note_success(self, names: Iterable[str]) -> None:
        """Forget that these jobs failed in an earlier ingest, unless they have failed again."""
        for name in set(names) - self.failed_jobs.keys():
            self.problems.pop(job_problem_key(name), None)

    def undo_failed_jobs(self) -> None:
        """Put each failed job back as it was published.

        Jobs that exchanged captures go back together, or those captures would be lost or doubled.
        """
        to_undo = list(self.failed_jobs)
        while to_undo:
            name = to_undo.pop()
            self.jobs.pop(name, None)
            self.changed_jobs.discard(name)
            partners = {other for pair in self._exchanges if name in pair for other in pair}
            for other in partners - self.failed_jobs.keys():
                self.failed_jobs[other] = self.failed_jobs[name]
                to_undo.append(other)
        # As published, these would make a query for any job fail, or would lack some tables.
        without_pack = replace(self._published, packs=self.packs).jobs_without_pack()
        for name in self.failed_jobs.keys() & {*self._damage, *without_pack}:
            message = f"job {name} is set aside until its damaged files can be made again"
            problem = Problem(self.failed_jobs[name].path, "error", message)
            self.entries[name] = self.entries[name].set_aside(problem)

    def rewritten_jobs(self) -> dict[str, Job]:
        """Return the jobs that need a new manifest."""
        return {
            name: job
            for name, job in self.jobs.items()
            if job != self._as_opened.get(name) or self.entries[name].is_set_aside
        }

    def hide_in_packs(self) -> None:
        """Hide the packs' rows of the jobs that are set aside, or open and not packed again."""
        gone = {name for name, entry in self.entries.items() if entry.is_set_aside}
        gone = (gone | self.jobs.keys()) - {n for n, job in self.jobs.items() if job.is_bundled}
        self.packs = [pack for pack in (each.without(gone) for each in self.packs) if pack.jobs]

    def finish(self) -> State:
        """Return the state to publish. The writer adds the entries of the rewritten jobs."""
        self.undo_failed_jobs()
        self.hide_in_packs()
        self.problems = renewed_problems(self.problems, self.entries, self.jobs, self._writer)
        return replace(
            self._published,
            jobs=self.entries,
            packs=self.packs,
            settings=self.settings,
            problems=self.problems,
            last_runs=self._last_runs,
        )

    def news(self) -> tuple[Problem, ...]:
        """Return the problems that were not published before, and those of the failed jobs."""
        known = {problem for own in self._published.problems.values() for problem in own}
        known.update(entry.problem for entry in self._published.jobs.values() if entry.problem)
        now = [problem for own in self.problems.values() for problem in own]
        now += [entry.problem for entry in self._writer.state.jobs.values() if entry.problem]
        mended = [
            _damage_notice(self.jobs[name], damage)
            for name, damage in self._damage.items()
            if name in self.jobs
        ]
        news = [problem for problem in now if problem not in known]
        return tuple(dict.fromkeys([*self.notices, *mended, *news, *self.failed_jobs.values()]))

    def _blank(self, name: str, folder: str | None) -> Job:
        if name not in self.entries:
            return Job(name, folder, last_run=self._last_runs.get(name, 0))
        job = self.entries[name].salvaged(name)
        message = f"job {name} is loaded again, since its manifest was damaged"
        self.notices.append(Problem(str(self._writer.root), "warning", message))
        return replace(job, folder=job.folder or folder)


def _damage_notice(job: Job, damage: Sequence[DamageError]) -> Problem:
    path = str(damage[0].path)
    found = f"job {job.name}: {damage[0].path.name} in the warehouse {damage[0].cause}"
    if lost := len(job.set_aside_captures()):
        rest = f"{lost} of the job's captures are set aside; `rankhouse status` says what to do"
        return Problem(path, "error", f"{found}. {rest}")
    return Problem(path, "warning", f"{found}. What was damaged has been made again")
