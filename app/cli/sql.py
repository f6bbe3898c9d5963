"""Run one query, or open a prompt.

Example: rankhouse sql "SELECT job, rank, rule, priority FROM findings"
"""

import argparse
import sys
from pathlib import Path

from rankhouse.cli.options import Status
from rankhouse.cli.reading import reading
from rankhouse.flows.options import UsageError

_FORMATS = ("table", "csv", "json", "parquet")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "query", nargs="?", metavar="QUERY", help="DuckDB SQL; without it, standard input is read"
    )
    parser.add_argument(
        "--format",
        choices=_FORMATS,
        help="json is an array of objects (default: the suffix of -o, or else table, which shows "
        "at most 1,000 rows)",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write to this file")


def run(options: argparse.Namespace) -> Status:
    from rankhouse.querying import prompt, write_result

    if options.format is None:
        name = options.output.name.lower().removesuffix(".gz") if options.output else ""
        options.format = next((each for each in _FORMATS if name.endswith(f".{each}")), "table")
    if options.format == "parquet" and not options.output and sys.stdout.isatty():
        raise UsageError("Parquet is not for a terminal; name a file with -o")
    with reading(options.warehouse) as db:
        if options.query is None and sys.stdin.isatty():
            prompt(db, options.format, options.output)
        else:
            query = sys.stdin.read() if options.query is None else options.query
            write_result(db, query, options.format, options.output)
    return Status.DONE
