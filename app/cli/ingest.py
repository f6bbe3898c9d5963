"""Load the captures that are new or changed.

The sources are never written to.
Example: rankhouse ingest /profiles/llama-0412 -w wh
"""

import argparse
import shlex
import time

from rankhouse.cli.options import Status, add_ingest_options, ingest_options
from rankhouse.cli.output import counted, progress_bars, say, warehouse_flag
from rankhouse.flows.dispatch import dispatch
from rankhouse.flows.result import IngestResult
from rankhouse.schemas.errors import Problem

_MOST_LINES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_ingest_options(parser, "ingest")


def run(options: argparse.Namespace) -> Status:
    began = time.monotonic()
    with progress_bars() as progress:
        result = dispatch(ingest_options(options), progress)
    say_problems(result)
    print(summary(result, time.monotonic() - began))
    if result.changed_jobs:
        job = f" {shlex.quote(result.changed_jobs[0])}" if len(result.changed_jobs) == 1 else ""
        say(f"Next: rankhouse status{job}{warehouse_flag(options.warehouse)}")
    return Status.DONE if result.ok else Status.SOME_FAILED


def summary(result: IngestResult, seconds: float) -> str:
    # A capture with one bad file is in `result.failed`, yet it has rows.
    in_part = sum(each.status == "partial" and not each.kept_earlier_rows for each in result.failed)
    partial = in_part + sum(capture.outcome == "partial" for capture in result.captures)
    broken = sum(bool(capture.problems) for capture in result.unchanged)
    jobs = {capture.job for capture in result.captures}
    return (
        f"{len(result.loaded) + in_part} loaded{f' ({partial} partial)' if partial else ''}, "
        f"{len(result.unchanged)} unchanged{f' ({broken} still broken)' if broken else ''}, "
        f"{len(result.failed) - in_part} failed; "
        f"{counted(len(jobs), 'job')}, {seconds:.1f} s"
    )


def say_problems(result: IngestResult) -> None:
    """Print the errors, then the losses, then the other warnings."""
    lines = [
        (problem, f"job {each.job}, rank {each.rank}: ")
        for each in result.captures
        for problem in each.problems
    ]
    lines += [(problem, "") for problem in result.problems]
    lines += [(Problem("", "warning", retry), "") for retry in result.retried]
    lines.sort(key=lambda line: (line[0].severity, not line[0].is_loss))
    for problem, owner in lines[:_MOST_LINES]:
        place = f"\n  in {problem.path}" if problem.severity == "error" else ""
        say(f"{problem.severity}: {owner}{problem.message}{place}")
    if len(lines) > _MOST_LINES:
        say(f"... and {len(lines) - _MOST_LINES} more, all in the table `problems`")
