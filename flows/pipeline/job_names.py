"""Give each capture its job. A folder keeps its job, and two folders never share one by chance."""

import os
from collections.abc import Mapping
from functools import cache
from itertools import chain, count
from pathlib import Path

from rankhouse.flows.options import IngestOptions
from rankhouse.sources.io.archives import archive_stem
from rankhouse.sources.io.decoding import printable
from rankhouse.sources.io.folders import is_gone
from rankhouse.sources.source import Source
from rankhouse.warehouse.index import Entry


class JobNames:
    def __init__(self, options: IngestOptions, entries: Mapping[str, Entry]) -> None:
        self._options = options
        # An entry without captures is all that is left of a damaged job, whose name is then free.
        self.folders = {name: entry.folder for name, entry in entries.items() if entry.captures}
        self._by_folder = {folder: name for name, folder in self.folders.items()}
        self._by_parent = {each: name for name, entry in entries.items() for each in entry.parents}
        self._real = cache(lambda folder: printable(str(folder.resolve())))

    def parent_of(self, source: Source) -> str:
        return self._real(source.job_folder)

    def follow(self, job: str, old_parent: str, new_parent: str) -> None:
        """Note that a capture of this job has moved, and with it perhaps the job's own folder."""
        self._by_parent.setdefault(new_parent, job)
        old = self.folders[job]
        if old and Path(old_parent).is_relative_to(old) and (is_gone(old) or os.path.islink(old)):
            depth = len(Path(old_parent).relative_to(old).parts)
            new = str(Path(*Path(new_parent).parts[: -depth or None]))
            if self._by_folder.setdefault(new, job) == job:
                self.folders[job] = new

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
