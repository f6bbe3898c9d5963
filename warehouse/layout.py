"""Where things lie in a warehouse's folder. Stored paths are relative to it."""

import hashlib
import os
import re
import uuid
from pathlib import Path
from urllib.parse import quote

from rankhouse.schemas.errors import RankhouseError
from rankhouse.sources.io.decoding import printable

STATE_FILE = "warehouse.json"
CATALOG_FILE = "catalog.duckdb"
DATA_FOLDER = "data"
PACKS_FOLDER = f"{DATA_FOLDER}/packs"
SCRATCH_FOLDER = "scratch"  # exists only while a writer works, or after one has crashed
_LONGEST_FOLDER_NAME = 140  # what the strictest filesystems allow
_MANIFEST = re.compile(rf"{DATA_FOLDER}/\w{{8}}/job[^/]*/manifest-(?:(\w{{16}})-)?\w+\.json")


def warehouse_folder(given: str | os.PathLike[str] | None) -> Path:
    folder = given or os.environ.get("RANKHOUSE_WAREHOUSE") or "rankhouse-data"
    root = Path(folder).expanduser().resolve()
    shown = printable(str(root))
    if shown != str(root) or "\\" in shown or "?" in shown:
        raise RankhouseError(
            f"a warehouse cannot be at {shown}: DuckDB misreads a path that has a `?` or a "
            "backslash, or that is not UTF-8. Rename the folder, or name another with -w"
        )
    return root


def new_path(job: str, kind: str, attempt: str) -> str:
    """Return a path that was never used, for something of this job that this attempt writes.

    The hash keeps jobs apart where file names ignore case. The `job=` folder lets DuckDB skip
    other jobs' files. It is plain `job` for a name that DuckDB would misread, or that is too long.
    """
    digest = hashlib.sha256(job.encode()).hexdigest()[:8]
    folder = f"job={quote(job, safe='')}"
    if len(folder) > _LONGEST_FOLDER_NAME or job.upper() in ("NULL", "__HIVE_DEFAULT_PARTITION__"):
        folder = "job"
    return f"{DATA_FOLDER}/{digest}/{folder}/{_new_name(kind, attempt)}"


def new_pack_path(attempt: str) -> str:
    return f"{PACKS_FOLDER}/{_new_name('pack', attempt)}"


def _new_name(kind: str, attempt: str) -> str:
    return f"{kind}-{attempt}-{uuid.uuid4().hex[:8]}"


def is_written_by(attempt: str, path: str) -> bool:
    return f"-{attempt}-" in path


def attempt_of_manifest(path: str) -> str | None:
    """Return the attempt that wrote a manifest: "" for one of format 1, None for another file."""
    return found[1] or "" if (found := _MANIFEST.fullmatch(path)) else None


def has_manifests(root: Path) -> bool:
    return any(root.glob(f"{DATA_FOLDER}/*/job*/manifest-*.json"))
