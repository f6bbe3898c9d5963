"""Traces under any name, as `export_chrome_trace` writes them. Each is a capture."""

import re
from pathlib import Path

from rankhouse.schemas.errors import Problem
from rankhouse.sources.ascend.roles import Role, ascend_source
from rankhouse.sources.io.compression import unzipped_name
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.trace_sniffing import first_mark, rank_and_job_folder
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
    sources = []
    for path in traces:
        rank, job_folder = rank_and_job_folder(path, reached_as)
        label = unzipped_name(path.name)
        sources.append(
            ascend_source(path.parent, job_folder, {Role.TRACE: (path,)}, label=label, rank=rank)
        )
    return sources
