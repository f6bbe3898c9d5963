"""The pipeline as a Prefect flow, with a task run for each attempt at a work item."""

import inspect
import logging
from contextlib import closing
from dataclasses import fields
from typing import Any

from prefect import Flow, State, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.settings import temporary_settings
from prefect.states import Cancelled, Completed, Failed
from prefect.utilities.annotations import quote

from rankhouse.flows.executors.choice import open_executor
from rankhouse.flows.executors.protocol import Executor, R, Work
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline.ingest import run_ingest
from rankhouse.flows.prefect.api import require_api
from rankhouse.flows.prefect.artifacts import ProgressArtifact, publish_artifacts, tally
from rankhouse.flows.result import IngestResult
from rankhouse.schemas.errors import RankhouseError
from rankhouse.sources.io.decoding import printable

# A state of type FAILED. Automations match it by this name, so it is part of the interface.
CAPTURES_FAILED = "CapturesFailed"
_OPTIONS = [option for option in fields(IngestOptions) if option.name != "prefect"]
# Prefect's form for a run can show only the types of JSON.
_JSON_TYPES = {"paths": list[str] | str, "warehouse": str | None, "rules": str | None}
_SIGNATURE = inspect.Signature(
    [
        each.replace(
            kind=each.POSITIONAL_OR_KEYWORD, annotation=_JSON_TYPES.get(name, each.annotation)
        )
        for name, each in inspect.signature(IngestOptions).parameters.items()
        if name != "prefect"
    ]
)

# Prefect warns when it sends its last events at exit, which would come after our summary.
logging.getLogger("EventsWorker").addFilter(lambda line: "Still processing" not in str(line.msg))


def _ingest(*args: Any, **kwargs: Any) -> State[Any]:
    """Load the captures that are new or changed. The options are those of `rankhouse ingest`."""
    try:
        options = IngestOptions(**_SIGNATURE.bind(*args, **kwargs).arguments)
        with closing(open_executor(options)) as executor:
            result = run_ingest(options, _AsTasks(executor), ProgressArtifact())
        for capture in result.failed:
            for problem in capture.problems:
                if problem.severity == "error":
                    get_run_logger().error("%s: %s", capture.path, problem.message)
        publish_artifacts(result, options.root)
    except (RankhouseError, OSError) as error:  # if raised, it would be logged with a traceback
        return Failed(message=printable(str(error)), data=error)
    except KeyboardInterrupt as interrupt:
        return Cancelled(message="Stopped. What was published before is intact", data=interrupt)
    if result.ok:
        return Completed(message=tally(result), data=result)
    return Failed(name=CAPTURES_FAILED, message=tally(result), data=result)


# Prefect takes a flow's parameters from its signature, and their descriptions from its docstring.
vars(_ingest)["__signature__"] = _SIGNATURE
_ingest.__name__ = _ingest.__qualname__ = "ingest"
_ingest.__doc__ = f"{_ingest.__doc__}\n\nArgs:\n" + "\n".join(
    f"    {option.name}: {option.metadata['help'][0].upper()}{option.metadata['help'][1:]}."
    for option in _OPTIONS
)


class _IngestFlow(Flow[..., Any]):
    """A flow whose caller gets the result even if captures failed, where Prefect would raise."""

    def __call__(self, *args: Any, return_state: bool = False, **kwargs: Any) -> Any:
        require_api()
        state: Any = super().__call__(*args, return_state=True, **kwargs)
        if return_state:
            return state
        if isinstance(outcome := outcome_in(state), BaseException):
            raise outcome
        return outcome

    def with_options(self, **options: Any) -> Flow[..., Any]:
        changed = super().with_options(**options)
        changed.__class__ = _IngestFlow  # Prefect always makes a plain Flow
        return changed


# IngestOptions checks the parameters, with the command's messages, and also takes Path objects.
ingest = _IngestFlow(
    _ingest, name="rankhouse-ingest", persist_result=False, retries=0, validate_parameters=False
)


def outcome_in(state: State[Any]) -> IngestResult | BaseException:
    """Return the result or the error of a flow run that has just ended in this process."""
    outcome = getattr(state.data, "result", state.data)
    if isinstance(outcome, IngestResult | BaseException):
        return outcome
    return RankhouseError(f"the flow run ended as {state.name}: {state.message}")


def run_as_flow(options: IngestOptions) -> IngestResult:
    # With no API, Prefect starts a temporary server, which misses its default timeout under load.
    with temporary_settings(
        {"server.ephemeral.enabled": True, "server.ephemeral.startup_timeout_seconds": 180}
    ):
        result: IngestResult = ingest(**parameters_of(options))
    return result


def parameters_of(options: IngestOptions) -> dict[str, Any]:
    """Return the options as the flow's parameters, which Prefect stores and shows as JSON."""
    values = {option.name: getattr(options, option.name) for option in _OPTIONS}
    for text in (*values["paths"], *values.values()):
        if isinstance(text, str) and printable(text) != text:
            raise RankhouseError(
                f"{printable(text)} is not UTF-8, which Prefect needs. Name a link to it instead"
            )
    return {name: value for name, value in values.items() if value is not None}


@task(name="work", task_run_name="{label}", retries=0, cache_policy=NO_CACHE, persist_result=False)
def _call_as_task(label: str, executor: Any, work: Any) -> Any:
    return executor.call(work)


class _AsTasks:
    """An executor that shows each call to another executor as a task run."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self.slots, self.most_threads = executor.slots, executor.most_threads

    def call(self, work: Work[R]) -> R:
        # Without `quote`, Prefect would search every record in the item for futures, and copy it.
        result: R = _call_as_task(printable(work.label), quote(self._executor), quote(work))
        return result

    def close(self) -> None:
        self._executor.close()
