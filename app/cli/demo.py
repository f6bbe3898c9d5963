"""Generate a small cluster's profiles, ingest them and show what was found.

The profiles are written to demo-profiles, inside the warehouse's folder.
Example: rankhouse demo -w demo
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

from rankhouse.api import connect, whatif
from rankhouse.cli.ingest import say_problems
from rankhouse.cli.options import Status
from rankhouse.cli.output import print_table, progress_bars, say, warehouse_flag
from rankhouse.cli.status import show_findings, show_jobs, show_phases
from rankhouse.flows.dispatch import dispatch
from rankhouse.flows.options import IngestOptions
from rankhouse.formatting import duration
from rankhouse.warehouse.layout import warehouse_folder
from rankhouse.warehouse.writer import check_is_ours

_HOUR_NS = 3600 * 10**9


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none of its own."""


def run(options: argparse.Namespace) -> Status:
    root = warehouse_folder(options.warehouse)
    check_is_ours(root)
    profiles = root / "demo-profiles"
    if not profiles.exists():
        say(f"generating profiles in {profiles}")
        generate_profiles(profiles)
    with progress_bars() as progress:
        result = dispatch(IngestOptions(profiles, root), progress)
    say_problems(result)
    with connect(root) as db:
        show_jobs(db)
        show_findings(db, "demo-llm", "demo-llm, planted with two slow ranks and a slow link:")
        show_findings(db, "demo-mindspore", "demo-mindspore, planted with a starved input queue:")
        show_phases(db, "demo-serving", "demo-serving, a server that marks no steps:")
    _show_fixes(root)
    where = warehouse_flag(options.warehouse)
    say(
        f"\nNext:\n  rankhouse report demo-llm -o report.html{where}\n"
        f"  rankhouse findings demo-llm{where}\n"
        f"  rankhouse whatif demo-llm --role dp --speedup 2{where}\n"
        f"  rankhouse compare demo-baseline demo-llm{where}\n"
        f'  rankhouse sql "SELECT * FROM fops_balance"{where}\n'
        f"  rankhouse ingest YOUR_PROFILES{where}"
    )
    return Status.DONE if result.ok else Status.SOME_FAILED


def _show_fixes(root: Path) -> None:
    faster_card = whatif("demo-llm", root, ranks=5, speedup=1.3)
    faster_host = whatif("demo-llm", root, ranks=2, no_host_delay=True)
    print_table(
        ("fix", "gives back", "rankhouse whatif demo-llm"),
        [
            ("replace rank 5's card", duration(faster_card.saving_ns), "--ranks 5 --speedup 1.3"),
            ("feed rank 2 in time", duration(faster_host.saving_ns), "--ranks 2 --no-host-delay"),
        ],
        "Rank 5 computes 30% slower, but the step waits for rank 2's data loader:",
    )


def generate_profiles(profiles: Path) -> None:
    from rankhouse import synthetic

    unfinished = profiles.with_name(f"{profiles.name}.unfinished")
    if unfinished.exists():
        shutil.rmtree(unfinished)
    healthy = synthetic.Cluster(ranks=8, steps=4, ranks_per_host=4, clock_skew_ns=50_000_000)
    faulty = replace(
        healthy,
        seed=1,
        start_ns=healthy.start_ns + _HOUR_NS,
        slow_compute={5: 1.3},
        slow_host={2: 35_000_000},
        slow_link={(6, 7): 2.5},
    )
    synthetic.write_cluster(unfinished / "demo-baseline", healthy)
    synthetic.write_cluster(unfinished / "demo-llm", faulty)
    synthetic.write_msprof_cluster(unfinished / "demo-fops", ranks=4, load={3: 1.4})
    synthetic.write_data_pipeline(unfinished / "demo-mindspore", ranks=2, starved=(1,))
    synthetic.write_server(unfinished / "demo-serving", synthetic.Server())
    unfinished.rename(profiles)
