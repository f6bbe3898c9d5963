"""`rankhouse rebuild`"""

import argparse

from rankhouse.cli.ingest import say_problems
from rankhouse.cli.options import Commands, Status, add_command, add_compute_options
from rankhouse.cli.output import counted, progress_bars
from rankhouse.flows.maintenance import rebuild
from rankhouse.flows.request import Resources, SettingChanges, parse_memory
from rankhouse.warehouse.state import warehouse_folder


def add_parser(commands: Commands) -> argparse.ArgumentParser:
    parser = add_command(
        commands,
        "rebuild",
        "compute the derived tables and the catalog again, without the sources",
        "rankhouse rebuild -w /new/place --peak-tflops 313",
        "This also repairs a warehouse that was moved, or that lost its catalog.",
    )
    add_compute_options(parser)
    return parser


def run(options: argparse.Namespace) -> Status:
    resources = Resources(options.workers, parse_memory(options.memory))
    changes = SettingChanges(
        options.rules, options.peak_tflops, options.queue_warning_share, options.queue_channel_share
    )
    with progress_bars() as progress:
        result = rebuild(warehouse_folder(options.warehouse), resources, changes, progress)
    say_problems(result)
    print(f"{counted(len(result.changed_jobs), 'job')} rebuilt")
    return Status.DONE if result.ok else Status.SOME_FAILED
