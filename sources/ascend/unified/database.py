"""The unified profiler database: its string table, its enums and its device filter."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas.arrow import TEXT
from rankhouse.sources.ascend.columns import translate, translate_all
from rankhouse.sources.ascend.unified.devices import devices_of, rival_devices
from rankhouse.sources.ascend.unified.strings import Strings
from rankhouse.sources.batches import Columns, checked_duration, null_where
from rankhouse.sources.io.errors import Notes
from rankhouse.sources.io.sqlite.scan import Database, integer

SPAN = {"start": integer("startNs", required=True), "end": integer("endNs", required=True)}


def _numbered(names: str) -> dict[int, str]:
    return dict(enumerate(names.split()))


# For files that lack an enum table. A file's own table wins.
_ENUMS: dict[str, dict[int, str]] = {
    "ENUM_API_TYPE": {
        5000: "runtime",
        5500: "communication",
        10000: "node",
        15000: "model",
        20000: "acl",
        50001: "op",
        50002: "queue",
        50003: "trace",
        50004: "mstx",
    },
    "ENUM_HCCL_DATA_TYPE": _numbered(
        "INT8 INT16 INT32 FP16 FP32 INT64 UINT64 UINT8 UINT16 UINT32 FP64 BFP16 INT128"
    ),
    "ENUM_HCCL_LINK_TYPE": _numbered("ON_CHIP HCCS PCIE ROCE SIO HCCS_SW STANDARD_ROCE"),
    "ENUM_HCCL_TRANSPORT_TYPE": _numbered("SDMA RDMA LOCAL"),
}
_NO_ENUM_VALUE = (255, 65534, 65535)


class UnifiedDatabase(Database):
    """`ascend_*_profiler*.db` or `msprof_*.db`."""

    def __init__(self, path: Path, notes: Notes, scratch: Path, device: int | None) -> None:
        super().__init__(path, notes, scratch)
        self.scratch = scratch
        self._asked_device = device

    @cached_property
    def device(self) -> int | None:
        """The device whose rows are read; None if the file has no other."""
        if self._asked_device is not None:
            return self._asked_device
        devices = rival_devices(self)
        if others := devices[1:]:
            self.notes.loss(self.path, f"only its device {devices[0]} is read, and not {others}")
        return devices[0] if devices else None

    @cached_property
    def _strings(self) -> Strings:
        return Strings(self, self.scratch)

    @cached_property
    def _shares_file(self) -> bool:
        if self.device is None:
            return False
        devices = devices_of(self)
        # A device that ran nothing has a folder beside the file, but no row in it.
        others = (self.path.parent / f"device_{each}" for each in devices if each != self.device)
        return len(devices) > 1 or any(folder.is_dir() for folder in others)

    def own_rows(self, table: str, task_column: str | None = None) -> str:
        """Return the WHERE clause that leaves out other devices, by deviceId or through TASK."""
        if not self._shares_file or not self.has(table):
            return ""
        own = f"deviceId = {self.device}"
        if "deviceId" in self.columns(table):
            return f"WHERE {own}"
        if task_column and self.has("TASK"):
            return f"WHERE {task_column} IN (SELECT {task_column} FROM TASK WHERE {own})"
        return ""

    def names(
        self, ids: pa.Array, table: str, clean: Callable[[str], str] | None = None
    ) -> pa.Array:
        if ids.null_count == len(ids):
            return pa.nulls(len(ids), TEXT)

        def lookup(distinct: list[int]) -> list[str | None]:
            strings = self._strings.covering(distinct)
            if not all(map(strings.__contains__, distinct)):
                message = f"{table} uses string ids that STRING_IDS lacks; those names are NULL"
                self.notes.loss(self.path, message)
            texts = list(map(strings.get, distinct))
            return [text and clean(text) for text in texts] if clean else texts

        return translate_all(ids, lookup)

    def enum(self, ids: pa.Array, table: str, clean: Callable[[str], str] = str) -> pa.Array:
        """Name each value; one that the enum does not know keeps its number."""
        names = _ENUMS.get(table, {}) | dict(self.select(table, "id", "name"))
        return translate(
            ids,
            lambda value: None if value in _NO_ENUM_VALUE else clean(str(names.get(value, value))),
        )

    def span(self, rows: Columns, table: str) -> dict[str, pa.Array]:
        start = null_where(rows["start"], pc.less_equal(rows["start"], 0))
        if start.null_count:
            self.notes.loss(self.path, f"some rows of {table} have no start time")
        duration = pc.subtract(rows["end"], start)
        return {
            "start_ns": start,
            "duration_ns": checked_duration(duration, self.path, table, self.notes),
        }
