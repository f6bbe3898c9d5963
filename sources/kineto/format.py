"""Find Kineto's traces. One file is one capture, whatever its name."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from rankhouse.sources.format import Match, Reading, Search
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.folders import Listing
from rankhouse.sources.io.trace_sniffing import first_mark, json_files, rank_and_job_folder
from rankhouse.sources.source import Source

if TYPE_CHECKING:
    from rankhouse.sources.batches import Batches
    from rankhouse.sources.kineto.trace import Trace

_ROLE = "kineto_trace"
_MARKS = {
    "kineto": re.compile(
        rb'"(deviceProperties|computeProperties|distributedInfo|baseTimeNanoseconds'
        rb'|External id|Python id)"\s*:'
        rb'|"schemaVersion"\s*:\s*1,\s*"traceEvents"'
        rb'|"cat"\s*:\s*"([Kk]ernel|cuda_runtime|gpu_memcpy|ac2g)"'
    )
}
_SEARCHED_BYTES = 2**20
_USUAL_NAME = re.compile(r".*\.pt\.trace\.json(\.gz)?", re.IGNORECASE | re.DOTALL)


class Kineto:
    looks_for = "PyTorch traces from GPUs, under any name ending .json or .json.gz"
    main_roles: Collection[str] = (_ROLE,)

    def enclosing_folder(self, folder: Path) -> Path:
        return folder

    def find(self, folder: Listing, reached_as: Path, search: Search) -> Match:
        sources = []
        for path in filter(_is_trace, json_files(folder)):
            rank, job_folder = rank_and_job_folder(path, reached_as)
            files = {_ROLE: (path,)}
            sources.append(
                Source("kineto", path, job_folder, files, rank=rank, framework="pytorch")
            )
        return Match(sources)

    def identify(self, reading: Reading) -> "Trace":
        from rankhouse.sources.kineto.trace import Trace

        return Trace(reading)

    def read(self, trace: "Trace") -> "Batches":
        return trace.read()


def _is_trace(path: Path) -> bool:
    """A file of the usual name counts even if damaged, so that its reader says what is wrong."""
    if _USUAL_NAME.fullmatch(path.name):
        return True
    try:
        return first_mark(path, _MARKS, _SEARCHED_BYTES) is not None
    except (SourceError, OSError):
        return False  # the format before this one has met the same fault, and reported it
