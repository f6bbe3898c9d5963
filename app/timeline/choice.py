"""The ranks and steps of a run, and which of them tell the most."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from rankhouse.lookup import stored_query


class Rank(NamedTuple):
    rank: int
    host: str | None
    offset_ns: int | None  # NULL if nothing ties its clock to the others'


class Step(NamedTuple):
    step: int
    complete: bool
    start_ns: int  # on the common clock
    end_ns: int
    length_ns: int
    phase: str | None


def query(name: str) -> str:
    return stored_query(__package__, name)


def read_ranks(db: DuckDBPyConnection) -> list[Rank]:
    """Return the ranks that were loaded, the most telling first."""
    return [Rank(*row) for row in db.execute(query("ranks")).fetchall()]


def read_steps(db: DuckDBPyConnection) -> list[Step]:
    return [Step(*row) for row in db.execute(query("steps")).fetchall()]


def typical_and_worst(steps: Sequence[Step]) -> list[Step]:
    """Return the median step and the longest, or one if they are the same or there is no other.

    In a server, both are of the commonest phase.
    """
    whole = [step for step in steps if step.complete] or list(steps)
    if not whole:
        return []
    ((phase, _),) = Counter(step.phase for step in whole).most_common(1)
    by_length = sorted((s for s in whole if s.phase == phase), key=lambda step: step.length_ns)
    return list(dict.fromkeys([by_length[(len(by_length) - 1) // 2], by_length[-1]]))
