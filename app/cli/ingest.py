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
    partial = sum(capture.outcome == "partial" for capture in result.captures)
    broken = sum(bool(capture.problems) for capture in result.unchanged)
    in_part = sum(capture.status == "partial" for capture in result.failed)
    jobs = {capture.job for capture in result.captures}
    return (
        f"{len(result.loaded)} loaded{f' ({partial} partial)' if partial else ''}, "
        f"{len(result.unchanged)} unchanged{f' ({broken} still broken)' if broken else ''}, "
        f"{len(result.failed)} failed{f' ({in_part} partial)' if in_part else ''}; "
        f"{counted(len(jobs), 'job')}, {seconds:.1f} s"
    )


def say_problems(result: IngestResult) -> None:
    lines = [
        (problem.severity, f"job {each.job}, rank {each.rank}: {problem.message}", problem.path)
        for each in result.captures
        for problem in each.problems
    ]
    lines += [(problem.severity, problem.message, problem.path) for problem in result.problems]
    lines += [("warning", retry, "") for retry in result.retried]
    lines.sort(key=lambda line: line[0])
    for severity, message, path in lines[:_MOST_LINES]:
        say(f"{severity}: {message}" + (f"\n  in {path}" if severity == "error" else ""))
    if len(lines) > _MOST_LINES:
        say(f"... and {len(lines) - _MOST_LINES} more, all in the table `problems`")
