"""The options and exit statuses that commands share."""

import argparse
from dataclasses import fields
from enum import IntEnum
from typing import Any

from rankhouse.flows.options import IngestOptions, UsageError
from rankhouse.prediction.change import parse_ranks


class Status(IntEnum):
    DONE = 0
    FAILED = 1
    WRONG_USAGE = 2
    SOME_FAILED = 3
    REGRESSION = 4
    CANNOT_JUDGE = 5


def add_ingest_options(parser: argparse.ArgumentParser, command: str) -> None:
    """Add the flags that `IngestOptions` declares for this command."""
    if command != "rebuild":
        parser.add_argument(
            "paths", nargs="+", metavar="PATH", help="a folder to search, or a .zip or .tar.gz"
        )
    for option in fields(IngestOptions):
        if command in option.metadata.get("commands", ()):
            flag = f"--{option.name.replace('_', '-')}"
            parser.add_argument(flag, help=option.metadata["help"], **option.metadata["argparse"])


def ingest_options(parsed: argparse.Namespace) -> IngestOptions:
    given: dict[str, Any] = {"paths": ()} | vars(parsed)
    return IngestOptions(
        **{o.name: given[o.name] for o in fields(IngestOptions) if o.name in given}
    )


def parse_steps(steps: str | None) -> tuple[int, ...]:
    try:
        return (-1,) if steps == "-1" else parse_ranks(steps)
    except UsageError as error:
        raise UsageError(f"expected steps such as 1,4-7, found {steps!r}") from error
