"""The pipeline as a Prefect flow, with a task run for each step."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from prefect import Flow, State, Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import TaskRun
from prefect.futures import as_completed
from prefect.settings import temporary_settings
from prefect.states import Cancelled, Completed, Failed
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote

from rankhouse.flows.dispatch import open_pool
from rankhouse.flows.orchestration.api import require_api
from rankhouse.flows.orchestration.artifacts import ProgressArtifact, publish_artifacts, tally
from rankhouse.flows.pipeline import run_ingest
from rankhouse.flows.pool import WorkerPool
from rankhouse.flows.request import DEFAULT_MEMORY, Request
from rankhouse.flows.result import IngestResult
from rankhouse.flows.steps import RETRY_DELAYS_SECONDS, Step, deserves_retry
from rankhouse.schemas.errors import RankhouseError
from rankhouse.sources.capture import printable

# A state of type FAILED. Automations match it by this name, so it is part of the interface.
CAPTURES_FAILED = "CapturesFailed"

# Sending the last events at exit is no cause for a warning, least of all after our summary.
logging.getLogger("EventsWorker").addFilter(lambda line: "Still processing" not in str(line.msg))


class _IngestFlow(Flow[..., Any]):
    """Gives a caller the result even if captures failed, where Prefect would raise."""

    def __call__(self, *args: Any, return_state: bool = False, **kwargs: Any) -> Any:
        require_api()
        state: Any = super().__call__(*args, return_state=True, **kwargs)
        if return_state:
            return state
        if isinstance(outcome := outcome_in(state), BaseException):
            raise outcome
        return outcome


# `Request.of` checks the parameters, with the command's messages, and also takes Path objects.
@partial(
    _IngestFlow, name="rankhouse-ingest", persist_result=False, retries=0, validate_parameters=False
)
def ingest(
    paths: list[str] | str,
    warehouse: str | None = None,
    job: str | None = None,
    job_depth: int | None = None,
    framework: str | None = None,
    cann_version: str | None = None,
    workers: int | None = None,
    memory: str | int = DEFAULT_MEMORY,
    rules: str | None = None,
    peak_tflops: float | None = None,
    queue_warning_share: float | None = None,
    queue_channel_share: float | None = None,
    settle: str | float | None = None,
    dask: str | None = None,
) -> State[Any]:
    """Load the captures that are new or changed. The options are those of `rankhouse ingest`.

    Args:
        paths: Folders to search, or archives.
        warehouse: The warehouse's folder.
        settle: Set this on a schedule. Captures wait until they have not changed for this
            long, an empty folder is no error, and a broken capture is read again only when
            it changes.
        dask: The address of a Dask scheduler whose workers load the captures.
    """
    options = dict(locals())
    del options["dask"]
    try:
        result = _run(Request.of(**options), dask)
    except (RankhouseError, OSError) as error:  # raised, it would be logged with a traceback
        return Failed(message=printable(str(error)), data=error)
    except KeyboardInterrupt as interrupt:
        return Cancelled(message="Stopped. What was published before is intact", data=interrupt)
    if result.ok:
        return Completed(message=tally(result), data=result)
    return Failed(name=CAPTURES_FAILED, message=tally(result), data=result)


def outcome_in(state: State[Any]) -> IngestResult | BaseException:
    """Give the result or the error of a run that has just ended in this process."""
    outcome = getattr(state.data, "result", state.data)
    if isinstance(outcome, IngestResult | BaseException):
        return outcome
    return RankhouseError(f"the flow run ended as {state.name}: {state.message}")


def run_as_flow(request: Request, dask: str | None) -> IngestResult:
    # With no API, Prefect starts a temporary server, which misses its default timeout under load.
    with temporary_settings(
        {"server.ephemeral.enabled": True, "server.ephemeral.startup_timeout_seconds": 180}
    ):
        result: IngestResult = ingest(**parameters_of(request, dask))
    return result


def parameters_of(request: Request, dask: str | None) -> dict[str, Any]:
    """Give the flow's parameters, in a form that means the same from any directory."""
    parameters: dict[str, Any] = vars(request.changes) | {
        "paths": [str(path.expanduser().absolute()) for path in request.paths],
        "warehouse": str(request.warehouse),
        "rules": (rules := request.changes.rules) and str(Path(rules).expanduser().absolute()),
        "job": request.job,
        "job_depth": request.job_depth,
        "workers": request.resources.workers,
        "memory": request.resources.memory_bytes,
        "settle": request.settle_seconds,
        "dask": dask,
        **request.hints,
    }
    given = {name: value for name, value in parameters.items() if value is not None}
    for text in (*given["paths"], *given.values()):
        if isinstance(text, str) and printable(text) != text:
            raise RankhouseError(
                f"{printable(text)} is not UTF-8, which Prefect needs. Name a link to it instead"
            )
    return given


def _run(request: Request, dask: str | None) -> IngestResult:
    with open_pool(request, dask) as (request, pool):
        runner = partial(_run_as_tasks, pool, request.resources.worker_count)
        result = run_ingest(request, runner, ProgressArtifact())
    for capture in result.failed:
        for problem in capture.problems:
            if problem.severity == "error":
                get_run_logger().error("%s: %s", capture.path, problem.message)
    publish_artifacts(result, request.warehouse)
    return replace(result, retried=tuple(pool.retried))


def _may_pass(task: Task[..., Any], task_run: TaskRun, state: State[Any]) -> bool:
    return isinstance(state.data, BaseException) and deserves_retry(state.data)


@task(
    name="step",
    task_run_name="{label}",
    retries=len(RETRY_DELAYS_SECONDS),
    retry_delay_seconds=list(RETRY_DELAYS_SECONDS),
    retry_condition_fn=_may_pass,
    cache_policy=NO_CACHE,
    persist_result=False,
)
def _step_task(label: str, step: Step, pool: WorkerPool, errors: list[Exception]) -> Any:
    if errors:
        pool.retried.append(f"{label} was tried again: {errors[-1]}")
    try:
        return pool.call(step)
    except Exception as error:
        errors.append(error)
        raise


def _run_as_tasks(pool: WorkerPool, size: int, steps: Sequence[Step]) -> Iterator[tuple[Step, Any]]:
    """The flow's `Runner`. With a thread for each worker, a task is Running only while it is."""
    with ThreadPoolTaskRunner[Any](size) as threads:
        try:
            futures = {}
            for step in steps:
                # Quoted, or Prefect would search every record in a step for futures, and copy it.
                given = {"step": quote(step), "pool": quote(pool), "errors": quote([])}
                futures[threads.submit(_step_task, given | {"label": printable(step.label)})] = step
            for future in as_completed(list(futures)):
                yield futures[future], future.result(raise_on_failure=False)  # type: ignore[index]
        except BaseException:
            pool.close()  # or leaving the threads would wait for the steps that are under way
            raise
