"""Check every stored file against its checksum.

The status is 3 if there is damage, or with --repair, if some remains.
Example: rankhouse verify llama-0412 --repair
"""

import argparse
from pathlib import Path

from rankhouse.cli.ingest import say_problems
from rankhouse.cli.options import Status
from rankhouse.cli.output import counted, print_table, progress_bars, say, warehouse_flag
from rankhouse.flows.pipeline.maintenance import repair
from rankhouse.warehouse.layout import warehouse_folder
from rankhouse.warehouse.verification import Verification, verify


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", nargs="?", metavar="JOB", help="check only this job")
    parser.add_argument(
        "--repair",
        action="store_true",
        help="compute damaged derived files again, and read damaged base files again from their "
        "sources; what cannot be made again is set aside, and never deleted",
    )


def run(options: argparse.Namespace) -> Status:
    root = warehouse_folder(options.warehouse)
    found = verify(root, options.job)
    _show(found, root)
    if found.damage and options.repair:
        jobs = {each.job for each in found.damage.values() if each.job}
        with progress_bars() as progress:
            say_problems(repair(root, jobs, progress))
        print("\nAfter the repair:")
        _show(found := verify(root, options.job), root)
    elif found.damage:
        say(f"Next: rankhouse verify --repair{warehouse_flag(options.warehouse)}")
    for warning in found.unlisted:
        say(f"warning: {warning.message}")
    if found.without_checksum:
        say(
            f"warning: an earlier release wrote {counted(found.without_checksum, 'file')} without "
            "a checksum, so a flipped bit may go unseen. The next ingest or rebuild adds them"
        )
    return Status.SOME_FAILED if found.damage else Status.DONE


def _show(found: Verification, root: Path) -> None:
    if found.damage:
        print_table(
            ("job", "file", "damage", "repair"),
            (
                (d.job, path.relative_to(root), d.cause, d.remedy)
                for path, d in found.damage.items()
            ),
        )
    damage = f"{counted(len(found.damage), 'file')} damaged" if found.damage else "no damage"
    print(f"checked {counted(found.files, 'Parquet file')}, {found.size / 1e6:,.1f} MB: {damage}")
