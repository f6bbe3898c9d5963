"""The deployment of one `serve`, and its flow runs, as the Prefect API knows them."""

from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from typing import Any, TypeAlias
from uuid import UUID

from prefect import State
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.responses import DeploymentResponse, SetStateStatus
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed, Pending

from rankhouse.flows.options import UsageError, parse_duration
from rankhouse.flows.prefect.flow import ingest
from rankhouse.flows.prefect.served import INTRODUCTION
from rankhouse.flows.prefect.switches import (
    OWN_SCHEDULE,
    PAUSED_BY_SERVE,
    has_ticks,
    is_paused_by_user,
    is_switched_on,
    own_schedules,
)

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
        self.parameters = parameters
        self.id = self._register()

    def _register(self) -> UUID:
        """Create the deployment, or renew it and leave its switches as the user set them.

        It has no concurrency limit, which a killed run would block.
        """
        try:
            old = self._client.read_deployment_by_name(f"{ingest.name}/{self._name}")
        except ObjectNotFound:
            old = None
        return self._client.create_deployment(
            self._client.create_flow(ingest),
            self._name,
            version=version("rankhouse"),
            description=(old and old.description) or INTRODUCTION,
            tags=[tag for tag in old.tags if tag != PAUSED_BY_SERVE] if old else [],
            entrypoint="rankhouse.flows.ingest",
            schedules=self._schedules(old),
            parameters=self.parameters,
            parameter_openapi_schema=ingest.parameters.model_dump_for_openapi(),
            enforce_parameter_schema=True,
            paused=old is not None and is_paused_by_user(old),
        )

    def _schedules(self, old: DeploymentResponse | None) -> list[DeploymentScheduleCreate]:
        """Return the schedule of the command line, and those that the user added to it."""
        replaced = own_schedules(old) if old else []
        is_on = old is None or any(each.active for each in replaced)
        added = [
            DeploymentScheduleCreate(
                schedule=each.schedule,
                active=each.active,
                parameters=each.parameters,
                slug=each.slug,
            )
            for each in (old.schedules if old else [])
            if each.schedule and each not in replaced
        ]
        own = DeploymentScheduleCreate(schedule=self._schedule, active=is_on, slug=OWN_SCHEDULE)
        return [own, *added]

    def _read(self) -> DeploymentResponse:
        """Read the deployment. If the server has lost it, it is registered again."""
        try:
            return self._client.read_deployment(self.id)
        except ObjectNotFound:
            self.id = self._register()
            return self._client.read_deployment(self.id)

    def is_switched_on(self) -> bool:
        return is_switched_on(self._read())

    def add_run(self, reason: str) -> None:
        self._client.create_flow_run_from_deployment(self.id, tags=[reason])

    def due_runs(self) -> list[FlowRun]:
        """Return the flow runs that are due.

        Of the missed ticks, delete all but the last, and that too if the schedules are now off.
        """
        due: list[Any] = self._client.get_scheduled_flow_runs_for_deployments(
            [self.id], datetime.now(UTC)
        )
        missed = [run.id for run in due if _is_tick(run)]
        if missed and has_ticks(self._read()):
            missed.pop()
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
        deployment = self._client.read_deployment(self.id)
        if not deployment.paused:  # otherwise the pause is the user's, and must stay theirs
            tags = sorted({*deployment.tags, PAUSED_BY_SERVE})
            self._client.update_deployment(self.id, DeploymentUpdate(paused=True, tags=tags))
        self.due_runs()  # pausing deletes only the ticks that are still to come


def _is_tick(run: FlowRun) -> bool:
    """Whether a schedule asks for this run. Once a user has pressed Retry on it, the user does."""
    return run.auto_scheduled and not run.run_count and run.state_name != "AwaitingRetry"
