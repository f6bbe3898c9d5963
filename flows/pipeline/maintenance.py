"""The changes to a warehouse that need no sources: rebuild, drop and gc."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from rankhouse.flows.executors.choice import open_executor
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline.draft import Draft, job_problem_key
from rankhouse.flows.pipeline.ingest import Pipeline
from rankhouse.flows.result import IngestResult, Progress, no_progress
from rankhouse.schemas.errors import RankhouseError
from rankhouse.warehouse.garbage import Freed
from rankhouse.warehouse.manifest import FileSet
from rankhouse.warehouse.writer import open_writer


def rebuild(options: IngestOptions, progress: Progress = no_progress) -> IngestResult:
    """Compute every derived table and the catalog again, from the base Parquet files."""
    with (
        open_writer(options.root, "rebuild") as writer,
        closing(open_executor(options)) as executor,
    ):
        pipeline = Pipeline(writer, options, executor, progress)
        for name, job in writer.jobs.items():
            unmade = tuple(replace(batch, fingerprints={}) for batch in job.batches)
            pipeline.draft.jobs[name] = replace(job, batches=unmade, summary=FileSet())
        pipeline.summarise()
        return pipeline.publish(always=True)


def drop(root: Path, job: str) -> int:
    """Forget a job, and return how many captures it had. Its files go after the grace period."""
    with open_writer(root, "drop") as writer:
        if job not in writer.jobs and job_problem_key(job) not in writer.state.problems:
            known = ", ".join(sorted(writer.jobs)) or "none"
            raise RankhouseError(f"there is no job {job!r}. The jobs are: {known}")
        draft = Draft(writer.jobs, writer.state.problems)
        dropped = draft.jobs.pop(job, None)
        draft.problems.pop(job_problem_key(job), None)
        draft.finish()
        writer.publish(draft.jobs, writer.state.settings, draft.problems)
        return len(dropped.captures) if dropped else 0


def collect_garbage(root: Path, grace_seconds: float) -> tuple[Freed, int]:
    """Return what was freed, and how many superseded files are still within the grace period."""
    with open_writer(root, "gc") as writer:
        if not writer.catalog_is_current():
            writer.publish(writer.jobs, writer.state.settings, writer.state.problems)
        return writer.collect_garbage(grace_seconds), len(writer.state.retired)
