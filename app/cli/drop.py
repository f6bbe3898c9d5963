"""Forget a job, or one run of it.

Its sources stay, and the next ingest that finds them loads them again.
Example: rankhouse drop llama-0412@3
"""

import argparse

from rankhouse.cli.ingest import say_problems
from rankhouse.cli.options import Status
from rankhouse.cli.output import counted, say, warehouse_flag
from rankhouse.flows.pipeline.maintenance import drop
from rankhouse.formatting import plain
from rankhouse.warehouse.layout import warehouse_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB[@RUN]", help="a JOB alone means all its runs")


def run(options: argparse.Namespace) -> Status:
    captures, result = drop(warehouse_folder(options.warehouse), options.job)
    say_problems(result)
    if captures and not {options.job, options.job.rpartition("@")[0]} & set(result.changed_jobs):
        return Status.FAILED  # the rest of the job could not be summarised
    print(f"dropped {plain(options.job)}: {counted(captures, 'capture')}")
    say(
        "Its files stay for an hour, for queries that are running. To free them now: "
        f"rankhouse gc --grace 0{warehouse_flag(options.warehouse)}"
    )
    return Status.DONE if result.ok else Status.SOME_FAILED
