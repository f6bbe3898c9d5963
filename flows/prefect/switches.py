"""What the switches of a deployment say, and which of them the user set.

A deployment can be paused as a whole, and each of its schedules has a switch of its own.
"""

from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse

OWN_SCHEDULE = "serve"  # the slug of the schedule that the command line gives
PAUSED_BY_SERVE = "paused-until-serve-starts"  # a tag, which is set together with that pause


def own_schedules(deployment: DeploymentResponse) -> list[DeploymentSchedule]:
    """Return the schedule of `serve`. If that is gone, those that are left stand for it."""
    named = [each for each in deployment.schedules if each.slug == OWN_SCHEDULE]
    return named or deployment.schedules


def is_switched_on(deployment: DeploymentResponse) -> bool:
    """Whether `serve` may start runs by itself."""
    return not deployment.paused and any(each.active for each in own_schedules(deployment))


def has_ticks(deployment: DeploymentResponse) -> bool:
    """Whether any schedule is on, counting those that the user added."""
    return not deployment.paused and any(each.active for each in deployment.schedules)


def is_paused_by_user(deployment: DeploymentResponse) -> bool:
    # The first release gave its deployment no version, and paused it at every stop without a tag.
    is_ours = PAUSED_BY_SERVE in deployment.tags or deployment.version is None
    return deployment.paused and not is_ours
