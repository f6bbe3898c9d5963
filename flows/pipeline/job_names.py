"""Give each capture its job. A folder keeps its job, and two folders never share one by chance."""

from collections.abc import Mapping
from functools import cache
from itertools import chain, count
from pathlib import Path

from rankhouse.flows.options import IngestOptions
from rankhouse.sources.io.archives import archive_stem
from rankhouse.sources.io.decoding import printable
from rankhouse.sources.source import Source
from rankhouse.warehouse.manifest import Job


class JobNames:
    def __init__(self, options: IngestOptions, jobs: Mapping[str, Job]) -> None:
        self._options = options
        self.folders = {name: job.folder for name, job in jobs.items()}
        self._by_folder = {folder: name for name, folder in self.folders.items()}
        self._by_parent = {
            each.parent: name for name, job in jobs.items() for each in job.captures.values()
        }
        self._real = cache(lambda folder: printable(str(folder.resolve())))

    def parent_of(self, source: Source) -> str:
        return self._real(source.job_folder)

    def job_of(self, source: Source, root: Path) -> str:
        if self._options.job is not None:
            name = printable(self._options.job)
            self.folders.setdefault(name, None)
            return name
        if not self._options.names_jobs and self.parent_of(source) in self._by_parent:
            return self._by_parent[self.parent_of(source)]

        if not source.job_folder.is_relative_to(root):
            root = source.job_folder  # the root is itself a capture
        parts = source.job_folder.relative_to(root).parts[: self._options.job_depth]
        folder = self._real(root.joinpath(*parts))
        if folder not in self._by_folder:
            above = (*root.parent.parts[1:], archive_stem(root) if source.unpacked else root.name)
            name = self._free_name((*above, *parts), len(parts) or 1)
            self.folders[name], self._by_folder[folder] = folder, name
        return self._by_folder[folder]

    def _free_name(self, path: tuple[str, ...], length: int) -> str:
        """Name a job by the end of its path, adding parent folders until no other job has it."""
        names = [printable("/".join(path[-n:])) or "root" for n in range(length, len(path) + 1)]
        numbered = (f"{names[0]}-{number}" for number in count(2))
        return next(name for name in chain(names, numbered) if name not in self.folders)
