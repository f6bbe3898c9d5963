"""The one pipeline: plan, load captures, summarise jobs, publish.

It does not know who runs its steps: local processes, Prefect tasks or a Dask cluster.
"""

from dataclasses import replace

from rankhouse.flows.execution import Execution, Progress, no_progress
from rankhouse.flows.loading import load_captures
from rankhouse.flows.planning import Plan, search_folders
from rankhouse.flows.records import result_of
from rankhouse.flows.request import Request
from rankhouse.flows.result import IngestResult
from rankhouse.flows.steps import Runner
from rankhouse.flows.update import Update
from rankhouse.warehouse.garbage import DEFAULT_GRACE_SECONDS
from rankhouse.warehouse.writer import open_writer

_SCHEDULED_LOCK_WAIT_SECONDS = 3600.0


def run_ingest(request: Request, runner: Runner, progress: Progress = no_progress) -> IngestResult:
    found = search_folders(request)
    patience = {"wait_seconds": _SCHEDULED_LOCK_WAIT_SECONDS} if request.is_scheduled else {}
    with open_writer(request.warehouse, "ingest", create=True, **patience) as writer:
        settings = request.changes.applied_to(writer.state.settings)
        plan = Plan(request, writer)
        for path, within in found.items():
            plan.add(path, within)

        execution = Execution(writer, settings, request.resources, runner, progress)
        update = Update(execution)
        update.problems |= plan.problems
        if 0 < len(plan.pending) < request.resources.worker_count:
            writer.draft_catalog()  # a core is free for it
        attempted = []
        for job, loaded in load_captures(execution, plan.pending):
            # On a schedule, a capture that is being written to is no failure: it comes later.
            waiting = loaded.changed_while_read if request.is_scheduled else frozenset()
            records = [record for record in loaded.records if record.id not in waiting]
            update.enter(job, plan.names.folders[job], records, loaded.part)
            attempted += [result_of(job, each, each.id in waiting) for each in loaded.records]
        result = update.finish()
        writer.collect_garbage(DEFAULT_GRACE_SECONDS)

    captures = [*map(update.as_published, attempted), *plan.left_alone]
    captures.sort(key=lambda each: (each.job, each.rank or 0, each.path))
    return replace(result, captures=tuple(captures))
