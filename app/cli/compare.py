"""Show what changed in the step between two runs.

All figures are per step and rank. A JOB alone means its latest run that has steps.
Example: rankhouse compare llama@1 llama@2 --fail-over 3
"""

import argparse
import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from rankhouse.cli.options import Status
from rankhouse.cli.output import counted, print_table, say
from rankhouse.cli.reading import reading
from rankhouse.formatting import duration, plain

if TYPE_CHECKING:
    from rankhouse.compare.comparison import Change, Comparison, OpChange

_MOST_OPS = 10
_LONGEST_DETAIL = 60
_CHANGE = ("change", "noise", "")
_AGAINST_NOISE = {True: "beyond", False: "within", None: ""}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE", help="the run to compare with: JOB or JOB@RUN")
    parser.add_argument("new", metavar="NEW", help="the run to judge: JOB or JOB@RUN")
    parser.add_argument(
        "--fail-over",
        type=_percentage,
        metavar="PERCENT",
        help="exit with status 1 if the step time grew by more than this",
    )
    parser.add_argument(
        "--phase",
        choices=("prefill", "decode", "mixed"),
        help="of a server, compare these steps (default: the commonest kind that both runs have)",
    )
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="json lists every op"
    )


def _percentage(text: str) -> float:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise argparse.ArgumentTypeError(f"expected a percentage of 0 or more, not {text!r}")
    return number


def run(options: argparse.Namespace) -> Status:
    from rankhouse.compare import compare

    with reading(options.warehouse) as db:
        comparison = compare(db, options.base, options.new, options.phase)
    if options.format == "json":
        print(json.dumps(asdict(comparison), indent=2))
    else:
        _show(comparison)
    for warning in comparison.warnings:
        say(f"warning: {warning}")
    if options.fail_over is not None and comparison.change_percent > options.fail_over:
        say(
            f"rankhouse: the step time grew by {comparison.change_percent:.2f}%, which is more "
            f"than --fail-over {options.fail_over:g}"
        )
        return Status.FAILED
    return Status.DONE


def _show(comparison: "Comparison") -> None:
    for label, side in (("BASE", comparison.base), ("NEW ", comparison.new)):
        size = f"{counted(side.ranks, 'rank')}, {counted(side.steps, 'step')}"
        print(plain(f"{label} {side.job}@{side.run} ({size})"))
    step = comparison.step
    print_table(
        ("part", "base ms", "new ms", *_CHANGE),
        [
            (part.name, _Milliseconds(part.base_ns), _Milliseconds(part.new_ns), *_change(part))
            for part in (*comparison.parts, step)
        ],
        f"The step went from {duration(step.base_ns)} to {duration(step.new_ns)} "
        f"({comparison.change_percent:+z.1f}%).",
    )
    if len(comparison.op_types) < len(comparison.ops):  # or both tables would say the same
        _show_ops("Op types", comparison.op_types)
    by_status = {
        "matched": "Ops in both runs",
        "appeared": "Only in NEW",
        "vanished": "Only in BASE",
    }
    for status, title in by_status.items():
        _show_ops(title, [op for op in comparison.ops if op.status == status])
    print(
        "\nTimes are per step and rank. Noise is the spread between the ranks of a pipeline stage."
        "\nThe parts add up to the step. Ops do not: they overlap, and communication includes "
        "waiting."
    )


def _show_ops(title: str, ops: Sequence["OpChange"]) -> None:
    if len(ops) > _MOST_OPS:
        title += f", the {_MOST_OPS} largest changes of {len(ops):,}"
    rows = [
        (
            _describe(op),
            _Milliseconds(op.base_ns),
            *_change(op),
            _calls(op),
            _Milliseconds(op.from_count_ns, "+"),
            _Milliseconds(op.from_time_per_call_ns, "+"),
        )
        for op in ops[:_MOST_OPS]
    ]
    if rows:
        print_table(("op", "base ms", *_CHANGE, "calls", "by count", "by time"), rows, title)


def _describe(op: "OpChange") -> str:
    traits = (op.task_type, op.input_shapes, op.input_data_types, op.group)
    detail = " ".join(trait.rstrip(";") for trait in traits if trait)
    if len(detail) > _LONGEST_DETAIL:
        detail = f"{detail[:_LONGEST_DETAIL]}..."
    return f"{op.name} {detail}".strip()


def _calls(op: "OpChange") -> str:
    was, now = (f"{round(calls, 2):g}" for calls in (op.base_calls, op.new_calls))
    return was if was == now else f"{was} -> {now}"


def _change(change: "Change") -> tuple[object, ...]:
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
