"""Which data-pipeline files belong to which rank."""

import re
from collections import defaultdict
from pathlib import Path

from rankhouse.sources.ascend.roles import Files, Role, ascend_source
from rankhouse.sources.io.compression import GZ
from rankhouse.sources.io.folders import Listing
from rankhouse.sources.source import Source

_RANK = r"(\d{1,9})"
# Where a rank has both kinds of a file, the later one here wins.
_PIPELINE_FILES = (
    (Role.QUEUE, re.compile(rf"dataset_iterator_profiling_{_RANK}\.txt{GZ}")),
    (Role.QUEUE, re.compile(rf"device_queue_profiling_{_RANK}\.txt{GZ}")),
    (Role.GET_NEXT, re.compile(rf"minddata_getnext_profiling_{_RANK}\.txt{GZ}")),
    (Role.GET_NEXT, re.compile(rf"minddata_aicpu_{_RANK}\.txt{GZ}")),
)


def pipeline_sources(folder: Listing, reached_as: Path) -> list[Source]:
    """Return one source for each rank that has data-pipeline files in this folder."""
    by_rank: dict[int, Files] = defaultdict(dict)
    for role, pattern in _PIPELINE_FILES:
        for path, name in reversed(list(folder.matches(pattern))):  # plain wins over gzipped
            by_rank[int(name[1])][role] = (path,)
    return [
        ascend_source(
            folder.path, reached_as, files, f"pipeline {rank}", rank, framework="mindspore"
        )
        for rank, files in sorted(by_rank.items())
    ]


def is_pipeline(source: Source) -> bool:
    return source.label.startswith("pipeline ") and not source.has(Role.TRACE)
