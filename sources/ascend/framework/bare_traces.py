"""Traces under any name, as `export_chrome_trace` writes them. Each is a capture."""

import re
from pathlib import Path

from rankhouse.schemas.errors import Problem
from rankhouse.sources.ascend.roles import Role, ascend_source
from rankhouse.sources.io.compression import unzipped_name
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.trace_sniffing import first_mark, rank_in_name
from rankhouse.sources.source import Source

_MARKS = {
    # The last is a framework op whose start is text, which only torch_npu writes. Its traces
    # begin with those, long before anything names the device.
    "ascend": re.compile(
        rb'"(name|cat)"\s*:\s*"(Ascend Hardware"|AscendCL@|async_npu")'
        rb'|"ts"\s*:\s*"[\d.]+",\s*"dur"\s*:\s*[\d.]+,\s*"cat"\s*:\s*"cpu_op"'
    ),
    # PyTorch's own profiler, Kineto, which is what runs on GPUs.
    "other": re.compile(
        rb'"(deviceProperties|computeProperties|External id)"\s*:'
        rb'|"cat"\s*:\s*"([Kk]ernel|cuda_runtime|gpu_memcpy|ac2g)"'
    ),
}


def ascend_traces(paths: list[Path], problems: list[Problem]) -> list[Path]:
    """Pick the traces of Ascend devices out of some JSON files."""
    traces = []
    for path in paths:
        try:
            if first_mark(path, _MARKS) == "ascend":
                traces.append(path)
        except (SourceError, OSError) as error:
            cause = error.cause if isinstance(error, SourceError) else error.strerror
            message = f"{path.name}: may be a trace, but cannot be read: {cause}"
            problems.append(Problem(str(path), "warning", message))
    return traces


def is_of_another_vendor(trace: Path) -> bool:
    try:
        return first_mark(trace, _MARKS) == "other"
    except (SourceError, OSError):
        return False  # it then counts as a capture, whose reader reports the fault


def trace_sources(traces: list[Path], reached_as: Path) -> list[Source]:
    """Return a source for each trace of one folder. That folder may be named after a rank."""
    folder_rank = rank_in_name(reached_as.name)
    sources = []
    for path in traces:
        rank = rank_in_name(path.name)
        is_rank_folder = folder_rank is not None and rank in (None, folder_rank)
        sources.append(
            ascend_source(
                path.parent,
                reached_as.parent if is_rank_folder else reached_as,
                {Role.TRACE: (path,)},
                label=unzipped_name(path.name),
                rank=folder_rank if is_rank_folder else rank,
            )
        )
    return sources
