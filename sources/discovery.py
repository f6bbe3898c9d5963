"""Walk a tree and find the captures in it. Reads names, not content, so it is cheap to repeat."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from rankhouse.schemas.errors import Problem
from rankhouse.sources import framework_layout as framework
from rankhouse.sources import limits
from rankhouse.sources import msprof_layout as msprof
from rankhouse.sources.capture import Capture, Role, printable
from rankhouse.sources.folders import Listing

LOOKED_FOR = (
    "*_ascend_pt and *_ascend_ms folders; folders holding ASCEND_PROFILER_OUTPUT, "
    "ascend_*_profiler*.db, kernel_details.csv or trace_view.json; msprof PROF_* folders; and "
    "MindSpore's device_queue_profiling_N.txt or minddata_aicpu_N.txt"
)
_RAW_FOLDERS = ("FRAMEWORK", "logs", "mindstudio_profiler_log")


@dataclass
class Found:
    root: Path
    captures: list[Capture] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)  # of folders that could not be searched


def find_captures(root: Path, skip: Iterable[Path] = ()) -> Found:
    """Find every capture at or below `root`, each once, however many symlinks lead to it."""
    asked = root.resolve()
    top = _enclosing_capture(asked)
    found = Found(top)
    _Walk(found, seen={_inode(folder) for folder in skip if folder.is_dir()}).run(top, top)
    if msprof.DEVICE_FOLDER.fullmatch(asked.name) and asked.parent == top:
        found.captures = [capture for capture in found.captures if capture.folder == asked]
    return found


def _inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _enclosing_capture(path: Path) -> Path:
    """A path inside a capture stands for that capture, so that it is never loaded twice."""
    if not path.is_dir():
        path = path.parent
    if path.name == "sqlite" and msprof.DEVICE_FOLDER.fullmatch(path.parent.name):
        path = path.parent
    if path.name in (framework.OUTPUT_FOLDER, msprof.OUTPUT_FOLDER):
        path = path.parent
    try:
        if msprof.DEVICE_FOLDER.fullmatch(path.name) and msprof.is_msprof_folder(
            Listing.of(path.parent)
        ):
            path = path.parent
        folder, parent = Listing.of(path), Listing.of(path.parent)
        if msprof.is_msprof_folder(folder) and _is_rank_folder(parent):
            return path.parent
        if framework.holds_output(folder) and framework.holds_rank_info(parent):
            return path.parent
    except PermissionError:
        return path  # the walk reports it, unless only the parent is closed to us
    return path


def _is_rank_folder(folder: Listing) -> bool:
    return bool(
        framework.framework_of(folder.path)
        or framework.OUTPUT_FOLDER in folder.folders
        or framework.holds_rank_info(folder)
    )


@dataclass
class _Walk:
    found: Found
    seen: set[tuple[int, int]]

    def run(self, start: Path, reached_as: Path) -> None:
        # Symlinks wait until last, so that a folder is named by its real place where it has one.
        folders, links = deque([(start, reached_as)]), deque[tuple[Path, Path]]()
        while folders or links:
            path, name = (folders or links).popleft()
            try:
                listing = self._enter(path, name)
                children = self._search(listing, name) if listing else []
            except OSError as error:
                cause = f"cannot be searched ({error.strerror}); any captures in it are not loaded"
                self._report(Path(error.filename or path), cause)
                continue
            for child in children:
                if listing and child in listing.links:
                    links.append(((path / child).resolve(), name / child))
                else:
                    folders.append((path / child, name / child))

    def _enter(self, path: Path, reached_as: Path) -> Listing | None:
        if (inode := _inode(path)) in self.seen:
            return None
        self.seen.add(inode)
        if len(reached_as.parts) - len(self.found.root.parts) > limits.FOLDER_DEPTH:
            self._report(path, f"is not searched: the limit is {limits.FOLDER_DEPTH} folders deep")
            return None
        listing = Listing.of(path)
        for name in listing.broken_links:
            message = printable(f"{name}: this symlink leads nowhere, or in a circle")
            self.found.problems.append(Problem(printable(str(path / name)), "warning", message))
        return listing

    def _search(self, folder: Listing, reached_as: Path) -> list[str]:
        """Collect the folder's captures, and give the subfolders that are still to search."""
        output = framework.output_folder(folder)
        if output or _is_rank_folder(folder):
            self._search_rank_folder(folder, output, reached_as)
            return []
        self.found.captures += framework.pipeline_captures(folder, reached_as)
        if msprof.is_msprof_folder(folder):
            self.found.captures += msprof.msprof_captures(folder, reached_as.parent)
            own = ("host", msprof.OUTPUT_FOLDER, *_RAW_FOLDERS)
            return [
                name
                for name in folder.folders
                if name not in own and not msprof.DEVICE_FOLDER.fullmatch(name)
            ]
        return list(folder.folders)

    def _search_rank_folder(
        self, folder: Listing, output: Listing | None, reached_as: Path
    ) -> None:
        inner = Found(self.found.root, problems=self.found.problems)
        for name in folder.folders:
            if name not in _RAW_FOLDERS and not (output and output.path == folder.path / name):
                _Walk(inner, self.seen).run((folder.path / name).resolve(), reached_as / name)
        inner.captures += framework.pipeline_captures(folder, reached_as)
        if output and output is not folder:
            inner.captures += framework.pipeline_captures(output, reached_as)

        own = framework.framework_captures(folder, output or folder, reached_as.parent)
        ranks_inside = any(_is_framework_rank(capture) for capture in inner.captures)
        if len(own) > 1 or (ranks_inside and not output) or not _is_rank_folder(folder):
            # It holds a job, and at most some loose files of its own.
            self.found.captures += (own if output else []) + inner.captures
        else:
            self.found.captures += _absorb(own[0], inner.captures)

    def _report(self, path: Path, cause: str) -> None:
        message = printable(f"{path.name}: {cause}")
        self.found.problems.append(Problem(printable(str(path)), "error", message))


def _is_framework_rank(capture: Capture) -> bool:
    return capture.device_id is None and not capture.part.startswith("pipeline")


def _absorb(rank: Capture, inner: list[Capture]) -> list[Capture]:
    """Make a rank's own msprof and data-pipeline files part of its capture."""
    pipelines = [capture for capture in inner if capture.has(Role.QUEUE, Role.GET_NEXT)]
    pipelines = [capture for capture in pipelines if not _is_framework_rank(capture)]
    if len({capture.rank for capture in pipelines}) > 1:
        pipelines = [capture for capture in pipelines if capture.rank == rank.rank]
    devices = [capture for capture in inner if capture.device_id is not None]
    parsed = rank.has(Role.PROFILER_DB, Role.KERNEL_CSV, Role.TRACE)

    absorbed = []
    for pipeline in pipelines:
        if not rank.has(*pipeline.files):
            number = pipeline.rank if rank.rank is None else rank.rank
            rank = replace(rank, files={**rank.files, **pipeline.files}, rank=number)
            absorbed.append(pipeline)
    if len(devices) == 1:
        files = {**devices[0].files, **rank.files}
        rank = replace(rank, files=files, problems=() if parsed else devices[0].problems)
    if len(devices) == 1 or parsed:
        absorbed += devices  # the framework's own output already covers them
    others = [capture for capture in inner if capture not in absorbed]
    others = [
        capture if _is_framework_rank(capture) else replace(capture, job_folder=rank.job_folder)
        for capture in others
    ]
    return others if len(devices) > 1 and not parsed else [rank, *others]
