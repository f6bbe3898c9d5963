"""Forget a job.

Its sources stay, and the next ingest that finds them loads them again.
Example: rankhouse drop llama-0412
"""

import argparse

from rankhouse.cli.options import Status
from rankhouse.cli.output import counted, plain, say, warehouse_flag
from rankhouse.flows.pipeline.maintenance import drop
from rankhouse.warehouse.state import warehouse_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="the job to forget")


def run(options: argparse.Namespace) -> Status:
    captures = drop(warehouse_folder(options.warehouse), options.job)
    print(f"dropped {plain(options.job)}: {counted(captures, 'capture')}")
    say(
        "Its files stay for an hour, for queries that are running. To free them now: "
        f"rankhouse gc --grace 0{warehouse_flag(options.warehouse)}"
    )
    return Status.DONE
