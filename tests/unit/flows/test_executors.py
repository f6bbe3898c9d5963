"""The one retry policy, whatever the executor."""

import errno
from dataclasses import dataclass

import pytest
from support import InProcess

from rankhouse.flows.executors import protocol
from rankhouse.flows.executors.protocol import ExecutorError, WorkerLostError, WorkError, run_all

STALE = OSError(errno.ESTALE, "Stale file handle")


@dataclass
class Flaky:
    errors: list
    label = "flaky"

    def perform(self):
        if self.errors:
            raise self.errors.pop(0)
        return "done"


@pytest.fixture(autouse=True)
def no_delay(monkeypatch):
    monkeypatch.setattr(protocol, "RETRY_DELAYS_SECONDS", (0, 0))


@pytest.mark.parametrize(
    ("errors", "succeeds", "retries"),
    [
        ([STALE, WorkerLostError("killed")], True, 2),
        ([STALE] * 3, False, 2),
        ([WorkError("a bug")], False, 0),
        ([OSError(errno.EACCES, "Permission denied")], False, 0),
    ],
)
def test_only_what_may_succeed_is_tried_again_and_at_most_twice(errors, succeeds, retries):
    retried = []
    results = dict(run_all(InProcess(2), [Flaky(list(errors)), Flaky([])], retried))
    assert results == {0: "done" if succeeds else errors[-1], 1: "done"}
    assert len(retried) == retries


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), ExecutorError("lost")])
def test_what_would_fail_every_item_ends_the_work(error):
    with pytest.raises(type(error)):
        list(run_all(InProcess(), [Flaky([error]), Flaky([])], []))
