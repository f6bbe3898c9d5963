"""Which devices a unified database holds. Discovery asks too, so this imports no Arrow."""

from contextlib import closing
from pathlib import Path
from typing import Any

from rankhouse.sources.io.sqlite.file import MissingColumnError, SqliteFile

_SAMPLES = 4


def devices_of(db: SqliteFile) -> list[int]:
    """List the devices that ran tasks, or else those that the file names."""
    listed = _numbers(db.select("NPU_INFO", "id"))
    if len(listed) == 1 and not _may_hold_several(db):
        return listed
    return _numbers(db.select("TASK", "deviceId", tail="GROUP BY 1")) or listed


def rival_devices(db: SqliteFile) -> list[int]:
    """List the devices that ran kernels, if the file has several devices at all.

    A rank often touches another device without computing on it.
    """
    if not (_may_hold_several(db) and db.has("COMPUTE_TASK_INFO")):
        return []
    kernels = "WHERE globalTaskId IN (SELECT globalTaskId FROM COMPUTE_TASK_INFO) GROUP BY 1"
    return _numbers(db.select("TASK", "deviceId", tail=kernels))


def list_devices(path: Path) -> list[int]:
    with closing(SqliteFile(path)) as database:
        return devices_of(database)


def _may_hold_several(db: SqliteFile) -> bool:
    """Answer from the small tables and a few tasks, so that no large table is scanned."""
    if len(db.select("NPU_INFO", "id")) > 1 or len(db.select("RANK_DEVICE_MAP", "deviceId")) > 1:
        return True
    places = (f"(SELECT max(rowid) FROM TASK) * {n} / {_SAMPLES}" for n in range(1, _SAMPLES + 1))
    try:
        sample = db.select("TASK", "deviceId", tail=f"WHERE rowid IN (1, 2, {', '.join(places)})")
    except MissingColumnError:
        return True  # a table without row ids cannot be sampled
    return len(_numbers(sample)) > 1


def _numbers(rows: list[tuple[Any, ...]]) -> list[int]:
    return sorted({device for (device,) in rows if isinstance(device, int) and device >= 0})
