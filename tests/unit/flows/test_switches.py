"""How the switches of a stored deployment are read."""

from uuid import uuid4

import pytest
from prefect.client.schemas.responses import DeploymentResponse

from rankhouse.flows.prefect.switches import (
    OWN_SCHEDULE,
    PAUSED_BY_SERVE,
    has_ticks,
    is_paused_by_user,
    is_switched_on,
)


def deployment(switches, **fields):
    schedules = [
        {"id": uuid4(), "slug": slug, "active": active, "schedule": {"interval": 60}}
        for slug, active in switches.items()
    ]
    return DeploymentResponse(id=uuid4(), flow_id=uuid4(), name="a", schedules=schedules, **fields)


@pytest.mark.parametrize(
    ("switches", "paused", "is_on", "ticks"),
    [
        ({OWN_SCHEDULE: True, "added": False}, False, True, True),
        ({OWN_SCHEDULE: True}, True, False, False),
        ({OWN_SCHEDULE: False, "added": True}, False, False, True),
        ({None: True}, False, True, True),
        ({}, False, False, False),
    ],
)
def test_serve_obeys_the_deployments_switch_and_its_own_schedules(switches, paused, is_on, ticks):
    stored = deployment(switches, paused=paused)
    assert (is_switched_on(stored), has_ticks(stored)) == (is_on, ticks)


def test_a_pause_that_serve_or_its_first_release_left_is_not_the_users():
    assert is_paused_by_user(deployment({}, paused=True, version="1"))
    assert not is_paused_by_user(deployment({}, paused=True, version="1", tags=[PAUSED_BY_SERVE]))
    assert not is_paused_by_user(deployment({}, paused=True, version=None))
