"""Writing the capture folders of a simulated cluster."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from .analysis_db import write_analysis_db, write_communication_analyzer_db
from .cluster import Cluster
from .metadata import profiler_info, profiler_metadata
from .profiler_db import write_profiler_db
from .text_files import write_text_files
from .timeline import RankTimeline
from .trace_view import write_trace_view
from .window import simulate_captures

_FOLDER_SUFFIXES = {"pytorch": "ascend_pt", "mindspore": "ascend_ms"}


def write_cluster(
    folder: str | Path,
    cluster: Cluster,
    form: Literal["db", "text", "both"] = "db",
    *,
    trace: bool = True,
) -> list[Path]:
    """Write a capture for each profiled rank into `folder`, and return them in rank order.

    Folder names hold the start time, so a cluster with another `start_ns` is a second run beside
    the first. "both" writes the two forms into one capture. `trace=False` leaves
    `trace_view.json`, the largest file, out of the text form.
    """
    if form not in ("db", "text", "both"):
        raise ValueError(f"form must be 'db', 'text' or 'both', not {form!r}")
    captures = []
    for timeline in simulate_captures(cluster):
        captures.append(Path(folder) / _capture_name(cluster, timeline))
        _write_capture(captures[-1], cluster, timeline, form, trace)
    return captures


def _capture_name(cluster: Cluster, timeline: RankTimeline) -> str:
    seconds, milliseconds = divmod(timeline.start_ns // 10**6, 1000)
    started = f"{datetime.fromtimestamp(seconds, UTC):%Y%m%d%H%M%S}{milliseconds:03}"
    return f"{timeline.host}_{timeline.pid}_{started}_{_FOLDER_SUFFIXES[cluster.framework]}"


def _write_capture(
    capture: Path, cluster: Cluster, timeline: RankTimeline, form: str, trace: bool
) -> None:
    output = capture / "ASCEND_PROFILER_OUTPUT"
    output.mkdir(parents=True, exist_ok=True)
    for name, content in (
        (f"profiler_info_{timeline.rank}.json", profiler_info(cluster, timeline, form)),
        ("profiler_metadata.json", profiler_metadata(cluster, timeline)),
    ):
        (capture / name).write_text(json.dumps(content), encoding="utf-8")
    if form != "text":
        db_name = f"ascend_{cluster.framework}_profiler_{timeline.rank}.db"
        write_profiler_db(output / db_name, cluster, timeline)
        if cluster.framework == "pytorch":
            write_analysis_db(output / "analysis.db", cluster, timeline)
        else:
            write_communication_analyzer_db(output / "communication_analyzer.db", cluster, timeline)
    if form != "db":
        write_text_files(output, cluster, timeline)
        if trace:
            write_trace_view(output / "trace_view.json", cluster, timeline)
