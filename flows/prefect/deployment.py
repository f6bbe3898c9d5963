"""The deployment of one `serve`, and its flow runs, as the Prefect API knows them."""

from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias
from uuid import UUID

from prefect import State
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.responses import SetStateStatus
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed, Pending

from rankhouse.flows.options import UsageError, parse_duration
from rankhouse.flows.prefect.flow import ingest

Schedule: TypeAlias = CronSchedule | IntervalSchedule

_LONGEST_INTERVAL = timedelta(days=366)
_UNDER_WAY = {"type": {"any_": [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]}}


def schedule_of(every: str, cron: str | None) -> Schedule:
    if cron is None:
        if not 1 <= (seconds := parse_duration(every)) <= _LONGEST_INTERVAL.total_seconds():
            raise UsageError(f"--every must be from 1s to 366d, not {every}")
        return IntervalSchedule(interval=timedelta(seconds=seconds))
    try:
        return CronSchedule(cron=cron, timezone="UTC")
    except ValueError as error:
        raise UsageError(
            f"expected a cron expression such as '*/15 * * * *', found {cron!r}"
        ) from error


class Deployment:
    def __init__(
        self, client: SyncPrefectClient, name: str, schedule: Schedule, parameters: dict[str, Any]
    ) -> None:
        self._client = client
        self._name = name
        self._schedule = schedule
        self._parameters = parameters
        self.id = self._register()

    def _register(self) -> UUID:
        """Create the deployment. It has no concurrency limit, which a killed run would block."""
        return self._client.create_deployment(
            self._client.create_flow(ingest),
            self._name,
            description="Started by `rankhouse serve`, which executes its runs one at a time.",
            entrypoint="rankhouse.flows.ingest",
            schedules=[DeploymentScheduleCreate(schedule=self._schedule, active=True)],
            parameters=self._parameters,
            parameter_openapi_schema=ingest.parameters.model_dump_for_openapi(),
            enforce_parameter_schema=True,
            paused=False,
        )

    def is_active(self) -> bool:
        """Whether it is not paused. If the server has lost it, it is registered again."""
        try:
            return not self._client.read_deployment(self.id).paused
        except ObjectNotFound:
            self.id = self._register()
            return True

    def add_run(self, reason: str) -> None:
        self._client.create_flow_run_from_deployment(self.id, tags=[reason])

    def due_runs(self) -> list[FlowRun]:
        """Return the flow runs that are due. Of the missed ticks, delete all but the last."""
        due: list[Any] = self._client.get_scheduled_flow_runs_for_deployments(
            [self.id], datetime.now(UTC)
        )
        missed = [run.id for run in due if run.auto_scheduled][:-1]
        for run_id in missed:
            self._client.delete_flow_run(run_id)
        return [run for run in due if run.id not in missed]

    def claim(self, run: FlowRun) -> bool:
        return self._client.set_flow_run_state(run.id, Pending()).status is SetStateStatus.ACCEPT

    def is_cancelled(self, run_id: UUID) -> bool:
        try:
            return self._client.read_flow_run(run_id).state_type is StateType.CANCELLING
        except ObjectNotFound:
            return True

    def end_abandoned_runs(self, *, on_purpose: bool = False) -> None:
        """Mark the flow runs that seem to be under way as crashed, or as cancelled.

        Call this only while none is executing, so that each of those has lost its process.
        """
        ours = {"deployment_id": {"any_": [self.id]}, "state": _UNDER_WAY}
        for run in self._client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(ours)):
            end: State[Any] = Crashed(message="Its process died. The next run does its work")
            if on_purpose or run.state_type is StateType.CANCELLING:
                end = Cancelled(message="Stopped. The next run does its work")
            its = {"flow_run_id": {"any_": [run.id]}, "state": _UNDER_WAY}
            tasks = self._client.read_task_runs(task_run_filter=TaskRunFilter.model_validate(its))
            for task in tasks:
                self._client.set_task_run_state(task.id, State(type=end.type), force=True)
            self._client.set_flow_run_state(run.id, end, force=True)

    def pause(self) -> None:
        """Stop the schedule, so that no flow runs queue up while `serve` is not running."""
        self._client.pause_deployment(self.id)
        for run in self.due_runs():  # pausing deletes only the ticks that are still to come
            if run.auto_scheduled:
                self._client.delete_flow_run(run.id)
