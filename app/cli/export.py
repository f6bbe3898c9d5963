"""Write files in the vendor's layouts, for existing scripts.

File names hold the rank. If a rank has several captures, each run gets a subfolder.
Example: rankhouse export fops --job demo-fops --rank 0 -o exported
"""

import argparse
from pathlib import Path

from rankhouse.cli.options import Status
from rankhouse.cli.output import plain, say
from rankhouse.cli.reading import reading
from rankhouse.flows.options import UsageError

_KINDS = ("task-time", "kernel-details", "api-statistic", "op-statistic", "fops", "minddata")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=_KINDS, metavar="KIND", help=", ".join(_KINDS))
    parser.add_argument("--job", required=True, help="as `rankhouse status` names it")
    parser.add_argument("--run", type=int, metavar="N", help="only this run")
    parser.add_argument("--rank", type=int, metavar="N", help="only this rank")
    parser.add_argument("--model", type=int, metavar="N", help="for fops: only this model")
    parser.add_argument(
        "--iteration", type=int, metavar="N", help="for fops: only this iteration, or step"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="write into this folder"
    )


def run(options: argparse.Namespace) -> Status:
    from rankhouse.exports import export

    if options.kind != "fops" and (options.model, options.iteration) != (None, None):
        raise UsageError("--model and --iteration apply only to fops")
    with reading(options.warehouse) as db:
        for path in export(
            db,
            options.kind,
            options.job,
            options.output,
            warn=lambda message: say(f"warning: {message}"),
            run=options.run,
            rank=options.rank,
            model=options.model,
            iteration=options.iteration,
        ):
            print(plain(path))
    return Status.DONE
