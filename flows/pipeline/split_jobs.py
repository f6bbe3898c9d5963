"""Warn of sibling jobs that hold different ranks from one time: they may be one job's nodes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from rankhouse.schemas.errors import Problem
from rankhouse.warehouse.manifest import Job

_TAKEN_TOGETHER_NS = 600 * 10**9


def split_job_warnings(jobs: Mapping[str, Job]) -> Iterator[Problem]:
    siblings = defaultdict(list)
    for job in jobs.values():
        if job.folder and {capture.parent for capture in job.captures.values()} == {job.folder}:
            siblings[Path(job.folder).parent].append(job)
    for parent, nodes in sorted(siblings.items()):
        facts = [[capture.facts for capture in node.captures.values()] for node in nodes]
        ranks = [{f.rank for f in own if f.rank_source == "rank_id"} for own in facts]
        ends = [max(f.session_end_ns or 0 for f in own) for own in facts]
        apart = all(ranks) and sum(map(len, ranks)) == len(set().union(*ranks))
        together = all(ends) and max(ends) - min(ends) <= _TAKEN_TOGETHER_NS
        if len(nodes) > 1 and apart and together:
            yield Problem(
                str(parent),
                "warning",
                f"{parent.name}: its {len(nodes)} folders hold different ranks from one time, but "
                "are separate jobs, so their ranks are not compared. If they are the nodes of "
                "one job, ingest this folder with --job-depth 0, or the one above it with "
                "--job-depth 1",
            )
