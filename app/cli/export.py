"""Write a timeline for Perfetto, or files in the vendor's layouts for existing scripts.

A timeline is one file, of the latest run unless you name another. The other kinds have a file for
each rank; if a rank has several captures, each run gets a subfolder.
Example: rankhouse export fops demo-fops --rank 0 -o exported
"""

import argparse
from pathlib import Path

from rankhouse.cli.options import Status, parse_steps
from rankhouse.cli.output import say
from rankhouse.cli.reading import reading
from rankhouse.flows.options import UsageError
from rankhouse.formatting import plain
from rankhouse.prediction.change import parse_ranks

_KINDS = "timeline task-time kernel-details api-statistic op-statistic fops minddata"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = _KINDS.split()
    parser.add_argument("kind", choices=kinds, metavar="KIND", help=", ".join(kinds))
    # With nargs="?", it could not come after a flag.
    name = parser.add_argument("name", metavar="JOB[@RUN]", help="as `rankhouse status` names it")
    name.required = False
    parser.add_argument("--job", help="another way to name the job")
    parser.add_argument("--run", type=int, metavar="N", help="only this run")
    parser.add_argument(
        "--rank", metavar="N", help="only this rank; for a timeline, also a list such as 1,4-7"
    )
    parser.add_argument("--step", metavar="N", help="for a timeline: only this step, or a list")
    parser.add_argument(
        "--all", action="store_true", help="for a timeline: leave nothing out, however big the run"
    )
    parser.add_argument("--model", type=int, metavar="N", help="for fops: only this model")
    parser.add_argument(
        "--iteration", type=int, metavar="N", help="for fops: only this iteration, or step"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="write into this folder"
    )


def run(options: argparse.Namespace) -> Status:
    from rankhouse.exports import export
    from rankhouse.exports.timeline import export_timeline
    from rankhouse.lookup import find_run, split_run

    ranks, steps = parse_ranks(options.rank), parse_steps(options.step)
    _check(options, ranks)
    with reading(options.warehouse) as db:
        job, number = split_run(db, options.job if options.name is None else options.name)
        if None not in (number, options.run) and number != options.run:
            raise UsageError(f"the run is named twice, as {number} and as {options.run}")
        number = options.run if number is None else number
        if options.kind == "timeline":
            latest_or_named = find_run(db, job if number is None else f"{job}@{number}")
            chosen = {"ranks": ranks, "steps": steps, "whole": options.all}
            print(plain(export_timeline(db, *latest_or_named, options.output, say=say, **chosen)))
            return Status.DONE
        for path in export(
            db,
            options.kind,
            job,
            options.output,
            warn=lambda message: say(f"warning: {message}"),
            run=number,
            rank=ranks[0] if ranks else None,
            model=options.model,
            iteration=options.iteration,
        ):
            print(plain(path))
    return Status.DONE


def _check(options: argparse.Namespace, ranks: tuple[int, ...]) -> None:
    if (options.name is None) == (options.job is None):
        raise UsageError("name the job once: as JOB[@RUN] after KIND, or with --job")
    if options.kind != "fops" and (options.model, options.iteration) != (None, None):
        raise UsageError("--model and --iteration apply only to fops")
    if options.kind != "timeline" and (options.step or options.all or ranks[1:]):
        raise UsageError("--step, --all and a list of ranks apply only to a timeline")
