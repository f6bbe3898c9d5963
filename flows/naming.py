"""Give each capture its job. A folder keeps its job, and two folders never share one by chance."""

from collections.abc import Mapping
from functools import cache
from itertools import chain, count
from pathlib import Path

from rankhouse.flows.request import Request
from rankhouse.sources.archives import archive_stem
from rankhouse.sources.capture import Capture, printable
from rankhouse.warehouse.manifest import Job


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
        numbered = (f"{names[0]}-{number}" for number in count(2))
        return next(name for name in chain(names, numbered) if name not in self.folders)
