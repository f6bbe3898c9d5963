"""Lay a comparison out as tables, for the terminal and for the page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rankhouse.compare.changes import Change, Comparison, OpChange
from rankhouse.formatting import duration, size

FOOTNOTE = (
    "Times are per step and rank. Noise is the largest variation between ranks, steps or earlier "
    "runs.\nThe parts add up to the step. Ops do not: they overlap, and communication includes "
    "waiting."
)
_LONGEST_DETAIL = 60
_CHANGE = ("change", "noise", "")
_AGAINST_NOISE = {True: "beyond", False: "within", None: ""}


class Table(NamedTuple):
    title: str
    header: tuple[str, ...]
    rows: list[tuple[object, ...]]


def tables(comparison: Comparison, most: int) -> Iterator[Table]:
    """Yield the tables that have rows, each with at most `most`."""
    step = comparison.step
    yield Table(
        f"The step went from {duration(step.base_ns)} to {duration(step.new_ns)} "
        f"({comparison.change_percent:+z.1f}%).",
        ("part", "base ms", "new ms", *_CHANGE),
        [
            (part.name, _Milliseconds(part.base_ns), _Milliseconds(part.new_ns), *_change(part))
            for part in (*comparison.parts, step)
        ],
    )
    if len(comparison.op_types) < len(comparison.ops):  # or both tables would say the same
        yield from _of_ops("Op types", comparison.op_types, most)
    for name, ops in (
        ("Ops", comparison.ops),
        ("Framework ops", comparison.framework_ops),
        ("Modules", comparison.modules),
        ("Host calls", comparison.host_calls),
    ):
        only = "Only" if name == "Ops" else f"{name} only"
        titles = {
            "matched": f"{name} in both runs",
            "appeared": f"{only} in NEW",
            "vanished": f"{only} in BASE",
        }
        for status, title in titles.items():
            yield from _of_ops(title, [op for op in ops if op.status == status], most)
    if memory := [each for each in comparison.memory if each.change_bytes or each.name == "peak"]:
        yield Table(
            "Memory at the peak of the fullest rank",
            ("held by", "base", "new", "change"),
            [
                (
                    m.name,
                    size(m.base_bytes),
                    size(m.new_bytes),
                    "+" * (m.change_bytes > 0) + size(m.change_bytes),
                )
                for m in memory[:most]
            ],
        )


def _of_ops(title: str, ops: Sequence[OpChange], most: int) -> Iterator[Table]:
    if len(ops) > most:
        title += f", the {most} largest changes of {len(ops):,}"
    rows: list[tuple[object, ...]] = [
        (
            _describe(op),
            _Milliseconds(op.base_ns),
            *_change(op),
            _calls(op),
            _Milliseconds(op.from_count_ns, "+"),
            _Milliseconds(op.from_time_per_call_ns, "+"),
        )
        for op in ops[:most]
    ]
    if rows:
        yield Table(title, ("name", "base ms", *_CHANGE, "calls", "by count", "by time"), rows)


def _describe(op: OpChange) -> str:
    traits = (op.task_type, op.input_shapes, op.input_data_types, op.group)
    detail = " ".join(trait.rstrip(";") for trait in traits if trait)
    if len(detail) > _LONGEST_DETAIL:
        detail = f"{detail[:_LONGEST_DETAIL]}..."
    return f"{op.name} {detail}".strip()


def _calls(op: OpChange) -> str:
    was, now = (f"{round(calls, 2):g}" for calls in (op.base_calls, op.new_calls))
    return was if was == now else f"{was} -> {now}"


def _change(change: Change) -> tuple[object, ...]:
    return (
        _Milliseconds(change.change_ns, "+"),
        "unknown" if change.noise_ns is None else _Milliseconds(change.noise_ns),
        _AGAINST_NOISE[change.beyond_noise],
    )


class _Milliseconds(float):
    """A time that prints with three decimals. It stays a number, so tables right-align it."""

    _sign: str

    def __new__(cls, ns: float, sign: str = "") -> "_Milliseconds":
        number = super().__new__(cls, ns / 1e6)
        number._sign = sign
        return number

    def __str__(self) -> str:
        return f"{self:{self._sign}z,.3f}"
