"""The pipeline as a Prefect flow, with a task run for each attempt at a work item."""

import inspect
import logging
from contextlib import closing, nullcontext
from dataclasses import fields, replace
from typing import Any

from prefect import Flow, State, get_run_logger
from prefect.runtime import flow_run
from prefect.settings import temporary_settings
from prefect.states import Cancelled, Completed, Failed

from rankhouse.flows.executors.choice import open_executor
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline.ingest import run_ingest
from rankhouse.flows.prefect.api import require_api
from rankhouse.flows.prefect.artifacts import (
    ProgressArtifact,
    publish_artifacts,
    warning_on_failure,
)
from rankhouse.flows.prefect.bounds import options_within
from rankhouse.flows.prefect.outcomes import state_message
from rankhouse.flows.prefect.progress import callers_progress, showing
from rankhouse.flows.prefect.regressions import announce_regressions, known_regressions
from rankhouse.flows.prefect.served import Served
from rankhouse.flows.prefect.tasks import AsTasks
from rankhouse.flows.result import IngestResult, Progress, no_progress
from rankhouse.schemas.errors import RankhouseError
from rankhouse.sources.io.decoding import printable
from rankhouse.warehouse.state import read_state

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


def _final_state(parameters: dict[str, Any], served: Served | None) -> State[Any]:
    """Do the work of a flow run, and return the state in which it ends."""
    try:
        with served.interrupt.released() if served else nullcontext():
            return _ingest_and_report(parameters, served)
    except (RankhouseError, OSError) as error:  # if raised, it would be logged with a traceback
        return Failed(message=printable(str(error)), data=error)
    except KeyboardInterrupt as interrupt:
        return Cancelled(message="Stopped. What was published before is intact", data=interrupt)


def _ingest_and_report(parameters: dict[str, Any], served: Served | None) -> State[Any]:
    options = options_within(served.allowed, parameters) if served else IngestOptions(**parameters)
    known: set[tuple[str, int]] = set()
    with warning_on_failure("which regressions are old"):
        known = known_regressions(options.root)
    result = _ingest(options, is_retry=flow_run.run_count > 1)
    with warning_on_failure("the regressions"):
        announce_regressions(result, options.root, known)
    for capture in result.failed:
        for problem in capture.problems:
            if problem.severity == "error":
                get_run_logger().error("%s: %s", capture.path, problem.message)
    publish_artifacts(result, options.root, served.site if served else None)
    next_run = "The first ingest after that loads them"
    if served:
        served.show_findings()
        next_run = served.next_run() if result.waiting else ""
    message = state_message(result, next_run)
    if result.ok:
        return Completed(message=message, data=result)
    return Failed(name=CAPTURES_FAILED, message=message, data=result)


def _ingest(options: IngestOptions, *, is_retry: bool) -> IngestResult:
    """Run the pipeline. A retry succeeds only if what failed before is now mended."""
    if is_retry:
        options.mode = replace(options.mode, rereads_broken=True)
    with closing(open_executor(options)) as executor:
        progress = ProgressArtifact(callers_progress.get())
        result = run_ingest(options, AsTasks(executor, options.mode), progress)
    if not (is_retry and (state := read_state(options.root))):
        return result
    # The pipeline reports a folder or an archive that it cannot read only the first time.
    known = (state.problems.get(printable(str(root.resolve())), ()) for root in options.roots)
    standing = [problem for own in known for problem in own if problem.severity == "error"]
    return replace(result, problems=tuple(dict.fromkeys([*result.problems, *standing])))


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


def make_flow(served: Served | None = None) -> Flow[..., Any]:
    """Build the flow. Each run of `serve` builds its own, which knows the limits of that run."""

    def ingest(*args: Any, **kwargs: Any) -> State[Any]:
        """Load the new or changed captures. The options are those of `rankhouse ingest`."""
        return _final_state(_SIGNATURE.bind(*args, **kwargs).arguments, served)

    # Prefect takes the parameters from the signature, and their descriptions from the docstring.
    vars(ingest)["__signature__"] = _SIGNATURE
    ingest.__qualname__ = "ingest"
    ingest.__doc__ = f"{ingest.__doc__}\n\nArgs:\n" + "\n".join(
        f"    {option.name}: {option.metadata['help'][0].upper()}{option.metadata['help'][1:]}."
        for option in _OPTIONS
    )
    # IngestOptions checks the parameters, with the command's messages, and also takes Path objects.
    return _IngestFlow(
        ingest, name="rankhouse-ingest", persist_result=False, retries=0, validate_parameters=False
    )


ingest = make_flow()


def outcome_in(state: State[Any]) -> IngestResult | BaseException:
    """Return the result or the error of a flow run that has just ended in this process."""
    outcome = getattr(state.data, "result", state.data)
    if isinstance(outcome, IngestResult | BaseException):
        return outcome
    return RankhouseError(f"the flow run ended as {state.name}: {state.message}")


def run_as_flow(options: IngestOptions, progress: Progress = no_progress) -> IngestResult:
    # With no API, Prefect starts a temporary server, which misses its default timeout under load.
    with (
        temporary_settings(
            {"server.ephemeral.enabled": True, "server.ephemeral.startup_timeout_seconds": 180}
        ),
        showing(progress),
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
