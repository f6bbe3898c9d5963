"""The Ascend format. Its three layouts are one format, because they nest: a framework rank's
folder may hold msprof's folders and data-pipeline files, and all of them are one capture."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rankhouse.schemas.errors import Problem
from rankhouse.sources.ascend.framework import layout as framework
from rankhouse.sources.ascend.framework.bare_traces import ascend_traces, trace_sources
from rankhouse.sources.ascend.framework.devices import split_by_device
from rankhouse.sources.ascend.minddata.layout import is_pipeline, pipeline_sources
from rankhouse.sources.ascend.msprof import layout as msprof
from rankhouse.sources.ascend.roles import DEVICE_FORMS, Role, is_msprof_device
from rankhouse.sources.ascend.unread import unread_outside_captures
from rankhouse.sources.format import Match, Reading, Search
from rankhouse.sources.io.folders import Listing
from rankhouse.sources.source import Source

if TYPE_CHECKING:
    from rankhouse.sources.ascend.open_files import OpenFiles
    from rankhouse.sources.batches import Batches

_RAW_FOLDERS = ("FRAMEWORK", "logs", "mindstudio_profiler_log")


class Ascend:
    looks_for = (
        "*_ascend_pt and *_ascend_ms folders; folders holding ASCEND_PROFILER_OUTPUT, "
        "ascend_*_profiler*.db, kernel_details.csv or trace_view.json; Ascend traces under any "
        "name ending .json or .json.gz; msprof PROF_* folders; MindSpore's "
        "device_queue_profiling_N.txt or minddata_aicpu_N.txt"
    )
    main_roles: Collection[str] = tuple(DEVICE_FORMS)

    def enclosing_folder(self, folder: Path) -> Path:
        if folder.name == "sqlite" and msprof.DEVICE_FOLDER.fullmatch(folder.parent.name):
            folder = folder.parent
        if folder.name in (framework.OUTPUT_FOLDER, msprof.OUTPUT_FOLDER):
            folder = folder.parent
        try:
            is_device = msprof.DEVICE_FOLDER.fullmatch(folder.name)
            if is_device and msprof.is_msprof_folder(Listing.of(folder.parent)):
                folder = folder.parent
            own, parent = Listing.of(folder), Listing.of(folder.parent)
            if msprof.is_msprof_folder(own) and framework.is_rank_folder(parent):
                return folder.parent
            if framework.holds_output(own) and framework.holds_rank_info(parent):
                return folder.parent
        except PermissionError:
            return folder  # the walk reports it, unless only the parent is closed to us
        return folder

    def find(self, folder: Listing, reached_as: Path, search: Search) -> Match:
        output = framework.output_folder(folder)
        problems: list[Problem] = []
        if output or framework.is_rank_folder(folder):
            sources = _in_rank_folder(folder, output, reached_as, search, problems)
            return Match(sources, folder.folders, problems)
        sources = pipeline_sources(folder, reached_as)
        if not msprof.is_msprof_folder(folder):
            problems += unread_outside_captures(folder, sources)
            traces = ascend_traces(framework.unknown_json(folder), problems)
            return Match(sources + trace_sources(traces, reached_as), problems=problems)
        devices = filter(msprof.DEVICE_FOLDER.fullmatch, folder.folders)
        own_folders = ("host", msprof.OUTPUT_FOLDER, *_RAW_FOLDERS, *devices)
        return Match(sources + msprof.device_sources(folder, reached_as.parent), own_folders)

    def identify(self, reading: Reading) -> "OpenFiles":
        from rankhouse.sources.ascend.identity import identify

        return identify(reading)

    def read(self, files: "OpenFiles") -> "Batches":
        from rankhouse.sources.ascend.forms import read_forms

        return read_forms(files)


def _in_rank_folder(
    folder: Listing,
    output: Listing | None,
    reached_as: Path,
    search: Search,
    problems: list[Problem],
) -> list[Source]:
    inner = [
        source
        for name in folder.folders
        if name not in _RAW_FOLDERS and not (output and output.path == folder.path / name)
        for source in search(name)
    ]
    other_formats = [source for source in inner if source.format != "ascend"]
    inner = [source for source in inner if source.format == "ascend"]
    inner += pipeline_sources(folder, reached_as)
    if output and output is not folder:
        inner += pipeline_sources(output, reached_as)

    own = framework.rank_sources(folder, output or folder, reached_as.parent)
    loose = framework.unknown_json(folder)
    loose += framework.unknown_json(output) if output and output is not folder else []
    traces = ascend_traces(loose, problems)
    holds_ranks = any(map(_is_framework_rank, inner)) and not output
    if len(own) == 1 and len(traces) == 1 and not (holds_ranks or own[0].has(Role.TRACE)):
        own = [replace(own[0], files={**own[0].files, Role.TRACE: (traces.pop(),)})]
    if len(own) > 1 or holds_ranks or not framework.is_rank_folder(folder):
        # It is a job's folder, with at most some loose files of its own.
        ranks, rest = own if output else [], inner + trace_sources(traces, reached_as)
    else:
        ranks, rest = _merge_into(own[0], inner)
        problems += [
            Problem(str(path), "warning", f"{path.name}: is not read: a rank has only one trace")
            for path in traces
        ]
    return [device for rank in ranks for device in split_by_device(rank)] + rest + other_formats


def _is_framework_rank(source: Source) -> bool:
    return not (is_msprof_device(source) or is_pipeline(source))


def _merge_into(rank: Source, inner: list[Source]) -> tuple[list[Source], list[Source]]:
    """Add a rank's own msprof and data-pipeline files to it. Return it, and what stays apart."""
    pipelines = list(filter(is_pipeline, inner))
    if len({source.rank for source in pipelines}) > 1:
        pipelines = [source for source in pipelines if source.rank == rank.rank]
    devices = list(filter(is_msprof_device, inner))
    is_parsed = rank.has(Role.PROFILER_DB, Role.KERNEL_CSV, Role.TRACE)

    merged = []
    for pipeline in pipelines:
        if not rank.has(*pipeline.files):
            number = pipeline.rank if rank.rank is None else rank.rank
            rank = replace(rank, files={**rank.files, **pipeline.files}, rank=number)
            merged.append(pipeline)
    if len(devices) == 1:
        files = {**devices[0].files, **rank.files}
        rank = replace(rank, files=files, problems=() if is_parsed else devices[0].problems)
    if len(devices) == 1 or is_parsed:
        merged += devices  # the framework's own output already covers them
    apart = [
        source if _is_framework_rank(source) else replace(source, job_folder=rank.job_folder)
        for source in inner
        if source not in merged
    ]
    return [] if len(devices) > 1 and not is_parsed else [rank], apart
