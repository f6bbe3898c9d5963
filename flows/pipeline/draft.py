"""The next state of a warehouse, while it is being made."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rankhouse.flows.pipeline.split_jobs import split_job_warnings
from rankhouse.schemas.errors import Problem
from rankhouse.sources.capture import Capture
from rankhouse.warehouse.manifest import FileSet, Job


def job_problem_key(job: str) -> str:
    return f"job {job}"


class Draft:
    def __init__(
        self, jobs: Mapping[str, Job], problems: Mapping[str, tuple[Problem, ...]]
    ) -> None:
        self.jobs, self._published_jobs = dict(jobs), jobs
        self.problems, self._published_problems = dict(problems), problems
        self.failed_jobs: dict[str, Problem] = {}  # whose tables could not be computed
        self._job_of = {key: name for name, job in jobs.items() for key in job.captures}
        self._exchanges: set[frozenset[str]] = set()  # pairs of jobs between which captures moved

    def add(
        self, name: str, folder: str | None, captures: Sequence[Capture], batch: FileSet | None
    ) -> None:
        """Put a batch into its job. A capture whose reload failed stays where its rows are."""
        fresh = {capture.id: capture for capture in captures if not capture.reload_problems}
        for old_name in {self._job_of[key] for key in fresh if key in self._job_of}:
            self.jobs[old_name] = self.jobs[old_name].without(fresh)
            self._exchanges.add(frozenset((old_name, name)))
            if old_name != name and not self.jobs[old_name].captures:
                del self.jobs[old_name]
        if fresh:
            job = self.jobs.get(name) or Job(name, folder)
            self.jobs[name] = job.including(fresh.values(), batch)
        for capture in captures:
            if capture.reload_problems:
                old_name = self._job_of[capture.id]
                self.jobs[old_name] = self.jobs[old_name].including([capture])

    def replace_batch(self, name: str, old: FileSet, new: FileSet | Exception) -> None:
        if isinstance(new, Exception):
            self._fail(name, new)
        else:
            batches = tuple(new if each is old else each for each in self.jobs[name].batches)
            self.jobs[name] = replace(self.jobs[name], batches=batches)

    def replace_summary(self, name: str, summary: FileSet | Exception) -> None:
        if isinstance(summary, Exception):
            self._fail(name, summary)
        else:
            self.jobs[name] = replace(self.jobs[name], summary=summary)
            self.problems.pop(job_problem_key(name), None)

    def finish(self) -> None:
        """Put each failed job back as it was published, and renew the warnings about jobs.

        Jobs that exchanged captures go back together, or those captures would be lost or doubled.
        """
        to_undo = list(self.failed_jobs)
        while to_undo:
            name = to_undo.pop()
            self.jobs.pop(name, None)
            if name in self._published_jobs:
                self.jobs[name] = self._published_jobs[name]
            partners = {other for pair in self._exchanges if name in pair for other in pair}
            for other in partners - self.failed_jobs.keys():
                self.failed_jobs[other] = self.failed_jobs[name]
                to_undo.append(other)
        self.problems["split jobs"] = tuple(split_job_warnings(self.jobs))
        self.problems = {origin: own for origin, own in self.problems.items() if own}

    def changed_jobs(self) -> tuple[str, ...]:
        names = sorted({*self.jobs, *self._published_jobs})
        return tuple(n for n in names if self.jobs.get(n) is not self._published_jobs.get(n))

    def new_problems(self) -> tuple[Problem, ...]:
        """Return the problems that were not published before, and those of the failed jobs."""
        known = {problem for own in self._published_problems.values() for problem in own}
        news = [
            problem for own in self.problems.values() for problem in own if problem not in known
        ]
        return tuple(dict.fromkeys([*news, *self.failed_jobs.values()]))

    def _fail(self, name: str, error: Exception) -> None:
        message = f"job {name} is left as it was, since its tables cannot be computed: {error}"
        self.failed_jobs[name] = Problem(self.jobs[name].folder or name, "error", message)
        self.problems[job_problem_key(name)] = (self.failed_jobs[name],)
