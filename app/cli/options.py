"""The options and exit statuses that commands share."""

import argparse
from enum import IntEnum
from typing import TYPE_CHECKING, Any, TypeAlias

from rankhouse.flows.request import DEFAULT_MEMORY, FRAMEWORKS

if TYPE_CHECKING:
    Commands: TypeAlias = argparse._SubParsersAction[argparse.ArgumentParser]
else:
    Commands = Any

_COMPUTE_OPTIONS = (
    "workers",
    "memory",
    "rules",
    "peak_tflops",
    "queue_warning_share",
    "queue_channel_share",
)
_SOURCE_OPTIONS = ("job", "job_depth", "framework", "cann_version")


class Status(IntEnum):
    DONE = 0
    FAILED = 1
    WRONG_USAGE = 2
    SOME_FAILED = 3


def add_command(
    commands: Commands, name: str, summary: str, example: str, details: str = ""
) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}. {details}".strip(),
        epilog=f"Example: {example}",
        allow_abbrev=False,  # or a new flag could break a script that relied on a prefix
    )
    parser.add_argument(
        "-w",
        "--warehouse",
        metavar="DIR",
        help="the warehouse (default: $RANKHOUSE_WAREHOUSE, else ./rankhouse-data)",
    )
    return parser


def add_source_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a folder to search, or a .zip or .tar.gz"
    )
    naming = parser.add_mutually_exclusive_group()
    naming.add_argument("--job", metavar="NAME", help="make everything one job of this name")
    naming.add_argument(
        "--job-depth",
        type=int,
        metavar="N",
        help="name jobs by the first N folders below PATH, for trees such as job/node3/rank",
    )
    parser.add_argument("--framework", choices=FRAMEWORKS, help="for captures that do not say")
    parser.add_argument("--cann-version", metavar="VERSION", help="for captures that do not say")


def add_compute_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workers", type=int, metavar="N", help="worker processes (default: one a core, up to 16)"
    )
    parser.add_argument(
        "--memory",
        default=DEFAULT_MEMORY,
        metavar="SIZE",
        help=f"memory for each worker (default: {DEFAULT_MEMORY})",
    )
    settings = parser.add_argument_group("settings that the warehouse remembers, for all its jobs")
    settings.add_argument(
        "--rules", metavar="DIR", help='a folder of your own advisor rules; "" forgets it'
    )
    settings.add_argument(
        "--peak-tflops",
        type=float,
        metavar="N",
        help="FP16 peak of one device, for MFU; 0 goes back to what each capture shows",
    )
    settings.add_argument(
        "--queue-warning-share",
        type=float,
        metavar="SHARE",
        help="share of empty batches above which data processing is blamed (at first 0.7)",
    )
    settings.add_argument(
        "--queue-channel-share",
        type=float,
        metavar="SHARE",
        help="share of empty batches below which the channel is blamed (at first 0.95)",
    )


def request_options(options: argparse.Namespace) -> dict[str, Any]:
    """Give the keyword arguments of `Request.of`."""
    return {name: getattr(options, name) for name in (*_SOURCE_OPTIONS, *_COMPUTE_OPTIONS)}
