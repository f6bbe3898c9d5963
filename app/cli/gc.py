"""`rankhouse gc`"""

import argparse

from rankhouse.cli.options import Commands, Status, add_command
from rankhouse.cli.output import counted
from rankhouse.flows.maintenance import collect_garbage
from rankhouse.flows.request import parse_duration
from rankhouse.warehouse.garbage import DEFAULT_GRACE_SECONDS
from rankhouse.warehouse.state import warehouse_folder


def add_parser(commands: Commands) -> argparse.ArgumentParser:
    parser = add_command(
        commands,
        "gc",
        "free the files that have been superseded",
        "rankhouse gc --grace 10m",
        "Every ingest does this too, with the default grace period.",
    )
    parser.add_argument(
        "--grace",
        default=DEFAULT_GRACE_SECONDS,
        metavar="DURATION",
        help="keep files superseded more recently; a query begun before may need them "
        "(default: 1h)",
    )
    return parser


def run(options: argparse.Namespace) -> Status:
    root = warehouse_folder(options.warehouse)
    freed, kept = collect_garbage(root, parse_duration(options.grace))
    rest = f"; {kept:,} more are within the grace period (see --grace)" if kept else ""
    print(f"freed {freed.size / 1e6:,.1f} MB in {counted(freed.files, 'file')}{rest}")
    return Status.DONE
