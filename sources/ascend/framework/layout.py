"""Which files make up the capture of a PyTorch or MindSpore rank."""

import re
from functools import partial
from pathlib import Path

from rankhouse.sources.ascend.framework.bare_traces import is_of_another_vendor
from rankhouse.sources.ascend.roles import ANALYZER_DB, Files, Role, ascend_source
from rankhouse.sources.ascend.unread import MINDINSIGHT_FILE
from rankhouse.sources.io.compression import GZ, unzipped_name
from rankhouse.sources.io.folders import Listing
from rankhouse.sources.io.trace_sniffing import json_files
from rankhouse.sources.source import Source

OUTPUT_FOLDER = "ASCEND_PROFILER_OUTPUT"
SUFFIXES = {"_ascend_pt": "pytorch", "_ascend_ms": "mindspore"}
_PROFILER_DB = re.compile(r"ascend_(pytorch|mindspore)_profiler(?:_(\d{1,9}))?\.db", re.IGNORECASE)
_PROFILER_INFO = re.compile(rf"profiler_info(?:_(\d{{1,9}}))?\.json{GZ}", re.IGNORECASE)
_COPY_MARK = re.compile(r"([ _-]*(\(\d+\)|copy( \d+)?|副本))+(?=\.\w+$)", re.IGNORECASE)
_OUTPUT_FILES = {
    "analysis.db": Role.ANALYSIS_DB,
    "profiler_metadata.json": Role.METADATA,
    "kernel_details.csv": Role.KERNEL_CSV,
    "api_statistic.csv": Role.API_CSV,
    "step_trace_time.csv": Role.STEP_CSV,
    "communication.json": Role.COMMUNICATION_JSON,
    "communication_matrix.json": Role.MATRIX_JSON,
    "memory_record.csv": Role.MEMORY_CSV,
    "operator_memory.csv": Role.OPERATOR_MEMORY_CSV,
    "npu_module_mem.csv": Role.MODULE_MEMORY_CSV,
    "operator_details.csv": Role.OPERATOR_CSV,
    "l2_cache.csv": Role.L2_CACHE_CSV,
    "trace_view.json": Role.TRACE,
    ANALYZER_DB: Role.ANALYZER_DB,
}
_CSV_OUTPUT = re.compile(rf"(kernel_details|step_trace_time)\.csv{GZ}", re.IGNORECASE)
_TRACE_VIEW = re.compile(rf"trace_view\.json{GZ}", re.IGNORECASE)
# A database stays the same capture when another rank's is copied into its folder, or taken out.
_rank_source = partial(ascend_source, identifying_role=Role.PROFILER_DB)


def framework_of(folder: Path) -> str | None:
    return next((name for end, name in SUFFIXES.items() if folder.name.endswith(end)), None)


def holds_output(folder: Listing) -> bool:
    if folder.holds(_PROFILER_DB) or folder.holds(_CSV_OUTPUT):
        return True
    return any(not is_of_another_vendor(path) for path, _ in folder.matches(_TRACE_VIEW))


def unknown_json(folder: Listing) -> list[Path]:
    """List the JSON files whose names do not say what they are."""
    return [
        path
        for path in json_files(folder)
        if (name := original_name(path)) not in _OUTPUT_FILES
        and not (_PROFILER_INFO.fullmatch(name) or MINDINSIGHT_FILE.fullmatch(name))
    ]


def holds_rank_info(folder: Listing) -> bool:
    """Whether it has the info file of exactly one rank. With several, it is a job's folder."""
    return len({unzipped_name(path.name) for path, _ in folder.matches(_PROFILER_INFO)}) == 1


def is_rank_folder(folder: Listing) -> bool:
    is_named_so = framework_of(folder.path) is not None
    return is_named_so or OUTPUT_FOLDER in folder.folders or holds_rank_info(folder)


def output_folder(folder: Listing) -> Listing | None:
    """Find where a capture keeps its parsed files; people rename and flatten that folder."""
    if OUTPUT_FOLDER in folder.folders:
        return folder.child(OUTPUT_FOLDER)
    if holds_output(folder):
        return folder
    if holds_rank_info(folder):
        children = map(folder.child, folder.folders)
        parsed = [each for each in children if holds_output(each) or OUTPUT_FOLDER in each.folders]
        if len(parsed) == 1 and holds_output(parsed[0]) and not holds_rank_info(parsed[0]):
            return parsed[0]
    return None


def rank_sources(folder: Listing, output: Listing, job_folder: Path) -> list[Source]:
    """Return the folder's source, or one per database where several ranks were copied into it."""
    paths = _by_original_name(folder, output)
    files: Files = {_OUTPUT_FILES[name]: (paths[name],) for name in paths if name in _OUTPUT_FILES}
    infos = {
        _number(name[1]): paths[name[0]] for name in map(_PROFILER_INFO.fullmatch, paths) if name
    }
    databases = [(paths[name[0]], name) for name in map(_PROFILER_DB.fullmatch, paths) if name]
    if len(databases) > 1:
        return [
            _rank_source(
                folder.path,
                job_folder / folder.path.name,
                {Role.PROFILER_DB: (path,)} | _info_file(infos.get(_number(name[2]))),
                label=path.name,
                rank=_number(name[2]),
                framework=name[1].lower(),
            )
            for path, name in databases
        ]

    rank = next((number for number in infos if number is not None), None)
    framework = framework_of(folder.path)
    for path, name in databases:
        files[Role.PROFILER_DB] = (path,)
        framework = name[1].lower()
        if name[2] and (rank is None or int(name[2]) in infos):
            rank = int(name[2])
    files |= _info_file(infos.get(rank) or infos.get(None))
    return [_rank_source(folder.path, job_folder, files, rank=rank, framework=framework)]


def original_name(path: Path) -> str:
    """Return the name in lower case, without `.gz` or a mark such as ` (1)`."""
    name = _COPY_MARK.sub("", unzipped_name(path.name)).lower()
    return f"{name}.gz" if path.name.endswith(".db.gz") else name  # SQLite cannot stream one


def _by_original_name(*folders: Listing) -> dict[str, Path]:
    """Index files by `original_name`. An original wins over its copy, and plain over gzipped."""
    paths = [folder.path / name for folder in folders for name in folder.files]
    paths.sort(
        key=lambda path: (not _COPY_MARK.search(unzipped_name(path.name)), path.suffix != ".gz")
    )
    return {original_name(path): path for path in paths}


def _number(digits: str | None) -> int | None:
    return int(digits) if digits else None


def _info_file(path: Path | None) -> Files:
    return {Role.PROFILER_INFO: (path,)} if path else {}
