"""The problems that belong to a folder and not to a capture. Every publish renews them."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from rankhouse.schemas.errors import Problem
from rankhouse.sources.io.folders import is_gone
from rankhouse.warehouse.index import Entry, entry_of
from rankhouse.warehouse.manifest import Job
from rankhouse.warehouse.survey import unlisted_warnings
from rankhouse.warehouse.writer import Writer

_TAKEN_TOGETHER_NS = 600 * 10**9


def renewed_problems(
    problems: Mapping[str, tuple[Problem, ...]],
    entries: Mapping[str, Entry],
    open_jobs: Mapping[str, Job],
    writer: Writer,
) -> dict[str, tuple[Problem, ...]]:
    """Forget the problems of paths that are gone, and find again those that no ingest owns."""
    renewed = {
        origin: tuple(each for each in own if not _is_outlived(origin, each))
        for origin, own in problems.items()
    }
    entries = {**entries, **{name: entry_of(job, "", None) for name, job in open_jobs.items()}}
    renewed["split jobs"] = tuple(_split_job_warnings(entries))
    unlisted = writer.unlisted and writer.unlisted.difference(
        *(e.all_files for e in entries.values())
    )
    renewed["unlisted files"] = tuple(unlisted_warnings(writer.root, unlisted))
    return {origin: own for origin, own in renewed.items() if own}


def _is_outlived(origin: str, problem: Problem) -> bool:
    return os.path.isabs(origin) and is_gone(problem.path)  # other origins are no ingested paths


def _split_job_warnings(entries: Mapping[str, Entry]) -> Iterator[Problem]:
    """Warn of sibling jobs that hold different ranks from one time: they may be one job's nodes."""
    siblings = defaultdict(list)
    for entry in entries.values():
        if entry.folder and entry.parents == [entry.folder]:
            siblings[os.path.dirname(entry.folder)].append(entry)
    for parent, nodes in sorted(siblings.items()):
        ranks, ends = [node.ranks for node in nodes], [node.ended_ns for node in nodes]
        apart = all(ranks) and sum(map(len, ranks)) == len(set().union(*ranks))
        together = all(ends) and max(ends) - min(ends) <= _TAKEN_TOGETHER_NS
        if len(nodes) > 1 and apart and together and not is_gone(parent):
            yield Problem(
                parent,
                "warning",
                f"{Path(parent).name}: its {len(nodes)} folders hold different ranks from one "
                "time, but are separate jobs, so their ranks are not compared. If they are the "
                "nodes of one job, ingest this folder with --job-depth 0, or the one above it "
                "with --job-depth 1",
            )
