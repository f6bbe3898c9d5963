"""Show each attempt at a work item as a task run, in the state that its outcome deserves."""

from concurrent.futures import Future
from typing import Any

from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Cancelled, Completed, Failed
from prefect.utilities.annotations import quote

from rankhouse.flows.executors.protocol import Executor, R, Work
from rankhouse.flows.options import Mode
from rankhouse.flows.pipeline.work import Loaded
from rankhouse.flows.prefect.outcomes import first_reasons
from rankhouse.schemas.errors import RankhouseError
from rankhouse.sources.io.decoding import printable


@task(name="work", task_run_name="{label}", retries=0, cache_policy=NO_CACHE, persist_result=False)
def _as_task(label: str, attempt: Any) -> Any:
    return attempt()


class AsTasks:
    """An executor that shows each call to another executor as a task run."""

    def __init__(self, executor: Executor, mode: Mode) -> None:
        self._executor = executor
        self._mode = mode
        self._is_closed = False
        self.slots, self.most_threads = executor.slots, executor.most_threads

    def call(self, work: Work[R]) -> R:
        # The outcome goes around Prefect, because a task that failed may still have a result.
        outcome: Future[R] = Future()

        def attempt() -> State[Any]:
            try:
                outcome.set_result(self._executor.call(work))
            except (OSError, RankhouseError) as error:
                outcome.set_exception(error)
                if self._is_closed:
                    return Cancelled(message="The ingest stopped before this was done")
                return Failed(message=printable(str(error)))
            return self._state_after(outcome.result())

        _as_task(printable(work.label), quote(attempt))
        return outcome.result(timeout=0)

    def close(self) -> None:
        self._is_closed = True
        self._executor.close()

    def _state_after(self, result: object) -> State[Any]:
        results = result if isinstance(result, list) else [result]
        loads = [each for each in results if isinstance(each, Loaded)]
        captures = [capture for each in loads for capture in each.captures]
        changed = {key for each in loads for key in each.changed_while_read}
        waiting = () if self._mode.fails_changing_captures else changed
        broken = [each for each in captures if each.errors and each.id not in waiting]
        if not broken:
            return Completed()
        reasons = first_reasons([error.message for each in broken for error in each.errors])
        share = f"{len(broken):,} of {len(captures):,}"
        return Failed(message=f"{share} could not be read in full. {reasons}")
