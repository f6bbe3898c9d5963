"""Show what changed in the step between two runs.

All figures are per step and rank. A JOB alone means its latest run that has steps, and JOB@prev
the one before.
Example: rankhouse compare llama@1 llama@2 --fail-over 3
"""

import argparse
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from rankhouse.cli.options import Status, parse_steps
from rankhouse.cli.output import counted, print_table, say
from rankhouse.cli.reading import reading
from rankhouse.files import write_text
from rankhouse.flows.options import UsageError
from rankhouse.flows.wording import name_ranks
from rankhouse.formatting import plain
from rankhouse.prediction.change import parse_ranks

if TYPE_CHECKING:
    from rankhouse.compare import Comparison
    from rankhouse.compare.sides import Selection

_MOST_ROWS, _MOST_ROWS_ON_A_PAGE = 10, 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE", help="the run to compare with: JOB or JOB@RUN")
    parser.add_argument("new", metavar="NEW", help="the run to judge: JOB or JOB@RUN")
    parser.add_argument(
        "--fail-over",
        type=_percentage,
        metavar="PERCENT",
        help="exit with status 1 if the step time grew by more than this, or cannot be judged",
    )
    parser.add_argument(
        "--phase",
        choices=("prefill", "decode", "mixed"),
        help="of a server, compare these steps (default: the commonest kind that both runs have)",
    )
    for what in ("ranks", "steps"):
        parser.add_argument(f"--{what}", metavar="LIST", help=f"only these {what}, such as 1,4-7")
        for side in ("base", "new"):
            parser.add_argument(
                f"--{side}-{what}", metavar="LIST", help=f"the same, for {side.upper()} alone"
            )
    parser.add_argument(
        "--format",
        choices=("text", "json", "html"),
        help="json lists every op (default: the suffix of -o, or else text)",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write the page or the JSON to this file"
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

    is_json_file = options.output and options.output.suffix.lower() == ".json"
    form = options.format or ("json" if is_json_file else "html" if options.output else "text")
    if form == "text" and options.output:
        raise UsageError("-o writes a page or JSON. For text, redirect the output")
    of_base, of_new = (_selection(options, side) for side in ("base", "new"))
    with reading(options.warehouse) as db:
        names = options.base, options.new
        comparison = compare(db, *names, options.phase, of_base=of_base, of_new=of_new)
        judged = [comparison]
        if options.fail_over is not None and not (options.phase or of_base.steps or of_new.steps):
            others = (phase for phase in comparison.phases if phase != comparison.phase)
            judged += [compare(db, *names, own, of_base=of_base, of_new=of_new) for own in others]
    sides = [_name_side(comparison, "base", of_base), _name_side(comparison, "new", of_new)]
    if form == "text":
        _show(comparison, sides)
    else:
        text = (
            json.dumps(asdict(comparison), indent=2) if form == "json" else _page(comparison, sides)
        )
        if options.output:
            write_text(options.output, text)
            say(f"wrote {options.output}")
        else:
            print(text)
    for warning in comparison.warnings:
        say(f"warning: {warning}")
    return Status.DONE if options.fail_over is None else _judge(judged, options.fail_over)


def _selection(options: argparse.Namespace, side: str) -> "Selection":
    from rankhouse.compare.sides import Selection

    ranks, steps = (getattr(options, f"{side}_{what}") for what in ("ranks", "steps"))
    return Selection(parse_ranks(ranks or options.ranks), parse_steps(steps or options.steps))


def _judge(by_phase: list["Comparison"], limit: float) -> Status:
    faults = [
        f"the {own.phase or 'step'} time grew by {own.change_percent:.2f}%, which is more "
        f"than --fail-over {limit:g}"
        for own in by_phase
        if own.change_percent > limit
    ]
    faults += [f"--fail-over cannot judge: {reason}" for reason in by_phase[0].cannot_judge]
    for fault in faults:
        say(f"rankhouse: {fault}")
    return Status.FAILED if faults else Status.DONE


def _name_side(comparison: "Comparison", name: str, chosen: "Selection") -> str:
    side = getattr(comparison, name)
    ranks = name_ranks(chosen.ranks) if chosen.ranks else counted(side.ranks, "rank")
    steps = name_ranks(chosen.steps, "step") if chosen.steps else counted(side.steps, "step")
    return f"{name.upper():<4} {side.job}@{side.run} ({ranks}, {steps})"


def _show(comparison: "Comparison", sides: list[str]) -> None:
    from rankhouse.compare.tables import FOOTNOTE, tables

    print(*map(plain, sides), sep="\n")
    for table in tables(comparison, _MOST_ROWS):
        print_table(table.header, table.rows, table.title)
    print(f"\n{FOOTNOTE}")


def _page(comparison: "Comparison", sides: list[str]) -> str:
    from rankhouse.compare.tables import FOOTNOTE, tables
    from rankhouse.report.templating import render

    shown = {"comparison": comparison, "sides": sides, "footnote": FOOTNOTE}
    own = list(tables(comparison, _MOST_ROWS_ON_A_PAGE))
    return render("comparison.html", **shown, tables=own, charts={}, in_site=False)
