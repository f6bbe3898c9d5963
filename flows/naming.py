"""Give each capture its job. A folder keeps its job, and two folders never share one by chance."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from rankhouse.flows.request import Request
from rankhouse.schemas.errors import Problem
from rankhouse.sources.archives import archive_stem
from rankhouse.sources.capture import Capture, printable
from rankhouse.warehouse.manifest import Job

_TAKEN_TOGETHER_NS = 600 * 10**9


class JobNames:
    def __init__(self, request: Request, jobs: Mapping[str, Job]) -> None:
        self._request = request
        self.folders = {name: job.folder for name, job in jobs.items()}
        self._by_folder = {folder: name for name, folder in self.folders.items()}
        self._by_parent = {
            r.parent: name for name, job in jobs.items() for r in job.captures.values()
        }
        self._real = cache(lambda folder: printable(str(folder.resolve())))

    def parent_of(self, capture: Capture) -> str:
        return self._real(capture.job_folder)

    def job_of(self, capture: Capture, root: Path) -> str:
        if self._request.job is not None:
            name = printable(self._request.job)
            self.folders.setdefault(name, None)
            return name
        if not self._request.names_jobs and self.parent_of(capture) in self._by_parent:
            return self._by_parent[self.parent_of(capture)]

        if not capture.job_folder.is_relative_to(root):
            root = capture.job_folder  # the root is itself a capture
        parts = capture.job_folder.relative_to(root).parts[: self._request.job_depth]
        folder = self._real(root.joinpath(*parts))
        if folder not in self._by_folder:
            above = (*root.parent.parts[1:], archive_stem(root) if capture.unpacked else root.name)
            name = self._free_name((*above, *parts), len(parts) or 1)
            self.folders[name], self._by_folder[folder] = folder, name
        return self._by_folder[folder]

    def _free_name(self, path: tuple[str, ...], length: int) -> str:
        """Take in parent folders until the name is one that no other job has."""
        names = [printable("/".join(path[-n:])) or "root" for n in range(length, len(path) + 1)]
        names += [f"{names[0]}-{number}" for number in range(2, len(self.folders) + 3)]
        return next(name for name in names if name not in self.folders)


def split_job_warnings(jobs: Mapping[str, Job]) -> Iterator[Problem]:
    """Notice sibling folders that hold different ranks from one time: they are one job's nodes."""
    siblings = defaultdict(list)
    for job in jobs.values():
        if job.folder and {record.parent for record in job.captures.values()} == {job.folder}:
            siblings[Path(job.folder).parent].append(job)
    for parent, nodes in sorted(siblings.items()):
        facts = [[record.facts for record in node.captures.values()] for node in nodes]
        ranks = [{f["rank"] for f in own if f["rank_source"] == "rank_id"} for own in facts]
        ends = [max(f.get("session_end_ns", 0) for f in own) for own in facts]
        apart = all(ranks) and sum(map(len, ranks)) == len(set().union(*ranks))
        together = all(ends) and max(ends) - min(ends) <= _TAKEN_TOGETHER_NS
        if len(nodes) > 1 and apart and together:
            depth = max(node.name.count("/") for node in nodes)
            yield Problem(
                str(parent),
                "warning",
                f"{parent.name}: its {len(nodes)} folders hold different ranks from one time, but "
                f"are separate jobs, so their ranks are not compared. If they are the nodes of "
                f"one job, ingest again with --job-depth {depth}",
            )
