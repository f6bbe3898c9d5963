"""The next state of a warehouse, while it is being made."""

from collections.abc import Sequence
from dataclasses import replace

from rankhouse.flows.execution import Execution
from rankhouse.flows.result import CaptureResult, IngestResult
from rankhouse.flows.split_jobs import split_job_warnings
from rankhouse.flows.steps import RefreshDetails, SummariseJob
from rankhouse.schemas.errors import Problem
from rankhouse.schemas.model import Stage
from rankhouse.transforms.recipes import fingerprints
from rankhouse.warehouse.manifest import CaptureRecord, Job, Part

_SPLIT_JOBS = "split jobs"


def job_problem_key(job: str) -> str:
    return f"job {job}"


class Update:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._published = execution.writer.jobs
        self.jobs = dict(self._published)
        self.problems = dict(execution.writer.state.problems)
        self._job_of = {key: name for name, job in self.jobs.items() for key in job.captures}
        self._exchanges: set[frozenset[str]] = set()  # pairs of jobs between which captures moved
        self._set_back: dict[str, Problem] = {}

    def enter(
        self, name: str, folder: str | None, records: Sequence[CaptureRecord], part: Part | None
    ) -> None:
        """Put a batch into its job. A failed reload stays where its earlier rows are."""
        fresh = {record.id: record for record in records if not record.reload_problems}
        for old_name in {self._job_of[key] for key in fresh if key in self._job_of}:
            self.jobs[old_name] = self.jobs[old_name].without(set(fresh))
            self._exchanges.add(frozenset((old_name, name)))
        if fresh:
            self.jobs[name] = (self.jobs.get(name) or Job(name, folder)).including(fresh, part)
        for record in records:
            if record.reload_problems:
                old_name = self._job_of[record.id]
                self.jobs[old_name] = self.jobs[old_name].including({record.id: record})

    def finish(self, *, redo_everything: bool = False) -> IngestResult:
        """Bring the derived tables up to date, and publish if anything differs."""
        writer, settings = self._execution.writer, self._execution.settings
        self.jobs = {name: job for name, job in self.jobs.items() if job.captures}
        self._refresh_details(redo_everything)
        self._summarise(redo_everything)
        self._undo_failed_jobs()
        self.problems[_SPLIT_JOBS] = tuple(split_job_warnings(self.jobs))
        problems = {source: each for source, each in self.problems.items() if each}

        names = sorted(self.jobs.keys() | self._published.keys())
        changed = tuple(n for n in names if self.jobs.get(n) is not self._published.get(n))
        known = {problem for each in writer.state.problems.values() for problem in each}
        news = [problem for each in problems.values() for problem in each if problem not in known]
        same_state = (settings, problems) == (writer.state.settings, writer.state.problems)
        if changed or not same_state or redo_everything or not writer.catalog_is_current():
            self._execution.progress("publishing", 0, 1)
            writer.publish(self.jobs, settings, problems)
            self._execution.progress("publishing", 1, 1)
        return IngestResult((), changed, tuple(dict.fromkeys([*news, *self._set_back.values()])))

    def as_published(self, result: CaptureResult) -> CaptureResult:
        if problem := self._set_back.get(result.job):
            return replace(result, outcome="failed", problems=(problem,))
        return result

    def _refresh_details(self, redo: bool) -> None:
        execution = self._execution
        wanted = fingerprints(execution.settings, Stage.CAPTURE)
        steps = [
            RefreshDetails(
                execution.workplace(),
                job.name,
                part,
                tuple(job.captures[key] for key in part.captures),
                stale,
            )
            for job in self.jobs.values()
            for part in job.parts
            if (stale := _stale_tables(None if redo else part, wanted))
        ]
        for step, result in execution.run_phase("refreshing details", steps):
            if isinstance(result, Exception):
                self._give_up(step.job, result)
                continue
            job = self.jobs[step.job]
            parts = tuple(result if part == step.part else part for part in job.parts)
            self.jobs[step.job] = replace(job, parts=parts)

    def _summarise(self, redo: bool) -> None:
        execution = self._execution
        wanted = fingerprints(execution.settings, Stage.JOB)
        stale = {
            name: tables
            for name, job in self.jobs.items()
            if name not in self._set_back
            and (tables := _stale_tables(None if redo else job.summary, wanted))
        }
        threads = max(1, execution.resources.worker_count // max(1, len(stale)))
        steps = [
            SummariseJob(execution.workplace(), self.jobs[name].in_rank_order(), tables, threads)
            for name, tables in stale.items()
        ]
        if steps:
            execution.writer.draft_catalog()
        for step, result in execution.run_phase("summarising jobs", steps):
            if isinstance(result, Exception):
                self._give_up(step.job.name, result)
            else:
                self.jobs[step.job.name] = replace(step.job, summary=result)
                self.problems.pop(job_problem_key(step.job.name), None)

    def _give_up(self, name: str, error: Exception) -> None:
        path = self.jobs[name].folder or name
        message = f"job {name} is left as it was, since its tables cannot be computed: {error}"
        self._set_back[name] = Problem(path, "error", message)
        self.problems[job_problem_key(name)] = (self._set_back[name],)

    def _undo_failed_jobs(self) -> None:
        """Jobs that exchanged captures go back together, or those would be lost or doubled."""
        to_undo = list(self._set_back)
        while to_undo:
            name = to_undo.pop()
            self.jobs.pop(name, None)
            if name in self._published:
                self.jobs[name] = self._published[name]
            partners = {other for pair in self._exchanges if name in pair for other in pair}
            for other in partners - self._set_back.keys():
                self._set_back[other] = self._set_back[name]
                to_undo.append(other)


def _stale_tables(part: Part | None, wanted: dict[str, str]) -> frozenset[str]:
    made = part.recipes if part else {}
    return frozenset(name for name in wanted if made.get(name) != wanted[name])
