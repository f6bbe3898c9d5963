"""Free the files that have been superseded, and compact the shared ones.

Every ingest frees files too, with the default grace period.
Example: rankhouse gc --grace 10m
"""

import argparse

from rankhouse.cli.ingest import say_problems
from rankhouse.cli.options import Status
from rankhouse.cli.output import counted
from rankhouse.flows.options import parse_duration
from rankhouse.flows.pipeline.maintenance import collect_garbage
from rankhouse.warehouse.garbage import DEFAULT_GRACE_SECONDS
from rankhouse.warehouse.layout import warehouse_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--grace",
        default=DEFAULT_GRACE_SECONDS,
        metavar="DURATION",
        help="keep files superseded more recently; a query begun before may need them "
        "(default: 1h)",
    )


def run(options: argparse.Namespace) -> Status:
    root = warehouse_folder(options.warehouse)
    freed, kept, result = collect_garbage(root, parse_duration(options.grace))
    say_problems(result)
    rest = f"; {kept:,} more are within the grace period (see --grace)" if kept else ""
    print(f"freed {freed.size / 1e6:,.1f} MB in {counted(freed.files, 'file')}{rest}")
    return Status.DONE if result.ok else Status.SOME_FAILED
