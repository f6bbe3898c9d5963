"""Format 1 has no checksums, no index of its jobs, and its run numbers only in Parquet."""

from pathlib import Path
from typing import Any

from rankhouse.sources.identity import marks_from_fingerprint


def upgrade_manifest(root: Path, stored: dict[str, Any]) -> dict[str, Any]:
    for capture in stored["captures"].values():
        capture["facts"].setdefault("vendor", "ascend")
        capture["marks"] = marks_from_fingerprint(capture["facts"]["path"], capture["fingerprint"])
    runs = _published_runs(root, stored["summary"]["files"]["captures"])
    return {
        "name": stored["name"],
        "folder": stored["folder"],
        "captures": stored["captures"],
        "batches": list(map(_upgrade_file_set, stored["parts"])),
        "summary": _upgrade_file_set(stored["summary"]),
        "runs": runs,
        "last_run": max(runs.values(), default=0),
    }


def _upgrade_file_set(stored: dict[str, Any]) -> dict[str, Any]:
    files = {table: [path] for table, path in stored["files"].items()}
    # `steps` is now computed from `_step_marks`. Until that is done, one file serves as both.
    return {
        "files": files | ({"_step_marks": files["steps"]} if "steps" in files else {}),
        "fingerprints": stored["recipes"],
        "captures": stored["captures"],
        "superseded": stored["superseded"],
    }


def _published_runs(root: Path, captures_file: str) -> dict[str, int]:
    """Read each capture's run. If the file is damaged, the writer that mends it numbers by time."""
    import pyarrow as pa  # slow to import
    import pyarrow.parquet as pq

    try:
        with (root / captures_file).open("rb") as stream:
            columns = pq.ParquetFile(stream).read(["capture", "run"]).to_pydict()
    except (pa.ArrowException, OSError, UnicodeError):
        return {}
    return dict(zip(columns["capture"], columns["run"], strict=True))
