"""Compute the derived tables and the catalog again, without the sources.

This also renews the catalog of a warehouse that was moved, for plain DuckDB clients.
Example: rankhouse rebuild -w /new/place --peak-tflops 313
"""

import argparse

from rankhouse.cli.ingest import say_problems
from rankhouse.cli.options import Status, add_ingest_options, ingest_options
from rankhouse.cli.output import counted, progress_bars
from rankhouse.flows.pipeline.maintenance import rebuild


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_ingest_options(parser, "rebuild")


def run(options: argparse.Namespace) -> Status:
    with progress_bars() as progress:
        result = rebuild(ingest_options(options), progress)
    say_problems(result)
    print(f"{counted(len(result.changed_jobs), 'job')} rebuilt")
    return Status.DONE if result.ok else Status.SOME_FAILED
