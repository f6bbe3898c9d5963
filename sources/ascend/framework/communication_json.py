"""The vendor's analysis of communication: `communication.json` and `communication_matrix.json`."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal, InvalidOperation
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from rankhouse.schemas.raw import VENDOR_COMMUNICATION, VENDOR_LINKS
from rankhouse.schemas.recorded import COMMUNICATION_BANDWIDTH
from rankhouse.sources.ascend import names
from rankhouse.sources.batches import Batches, batches_of_records
from rankhouse.sources.io import limits
from rankhouse.sources.io.errors import Notes, SourceError
from rankhouse.sources.io.faults import quoted
from rankhouse.sources.io.json_stream import nested_values

_Object: TypeAlias = Mapping[str, Any]

_KINDS = ("collective", "p2p")
_TIMES = {
    "duration_ns": "Elapse Time(ms)",
    "transit_ns": "Transit Time(ms)",
    "wait_ns": "Wait Time(ms)",
    "synchronization_ns": "Synchronization Time(ms)",
    "idle_ns": "Idle Time(ms)",
}
_BATCH_ENTRIES = 1000
_SUMMARY_ENTRY = re.compile(r"-(total|top\d*|middle|bottom\d*)$")
_LINK = re.compile(r"(\d{1,10})-(\d{1,10})", re.ASCII)
_MAX_VALUE = 2**62


class _Entry(NamedTuple):
    step: int
    kind: str
    name: str
    group_hash: str | None
    content: _Object


def read_communication(path: Path, notes: Notes) -> Batches:
    document = _Document(path)
    for entries in _in_batches(document.entries()):
        ops, links = [], []
        for step, _, name, group_hash, entry in entries:
            op = {"step": step, "name": name, "group_hash": group_hash}
            times = document.member(entry, "Communication Time Info", name)
            ops.append(
                op
                | {"start_ns": document.scaled(times, "Start Timestamp(us)", 1000)}
                | {column: document.scaled(times, key, 10**6) for column, key in _TIMES.items()}
            )
            bandwidth = document.member(entry, "Communication Bandwidth Info", name)
            links += [op | link for link in _used_links(document, bandwidth)]
        yield from batches_of_records(VENDOR_COMMUNICATION, ops)
        yield from batches_of_records(COMMUNICATION_BANDWIDTH, links)
    document.report(notes)


def read_communication_matrix(path: Path, notes: Notes) -> Batches:
    document = _Document(path)
    for entries in _in_batches(_totals(document)):
        rows = []
        for step, _, name, group_hash, links in entries:
            for key in links:
                if not (ends := _LINK.fullmatch(key)):
                    cause = f"{quoted(name)} has {quoted(key)} where a link such as 0-1 belongs"
                    raise SourceError(path, cause)
                link = document.member(links, key, name)
                link_type = link.get("Transport Type")
                rows.append(
                    {
                        "step": step,
                        "group_hash": group_hash,
                        "src_position": int(ends[1]),
                        "dst_position": int(ends[2]),
                        "link_type": link_type if isinstance(link_type, str) else None,
                        **_traffic(document, link),
                    }
                )
        yield from batches_of_records(VENDOR_LINKS, rows)
    document.report(notes)


def _in_batches(entries: Iterator[_Entry]) -> Iterator[list[_Entry]]:
    return iter(lambda: list(islice(entries, _BATCH_ENTRIES)), [])


class _Document:
    """One of the two files. Both nest as step > kind > `op@group`. It counts unusable values."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._unreadable_count = 0
        self._first_unreadable = ""

    def entries(self) -> Iterator[_Entry]:
        values = nested_values(self._path, 3, limits.ANALYSIS_JSON_BYTES)
        if not isinstance(next(values)[1], dict):
            raise SourceError(self._path, "is not an object with one member per step")
        for label, of_step in groupby(values, lambda each: each[0][0]):
            step, kinds = names.step_number(label), set[str]()
            for keys, value in of_step:
                kinds.update(keys[1:2])
                if keys[1:] and keys[1] not in _KINDS:
                    continue
                name, _, group = keys[-1].partition("@")
                is_entry = len(keys) == 3
                if not (is_entry and name == "Total Op Info"):
                    self.member({keys[-1]: value}, keys[-1], label if keys[1:] else "the file")
                    if is_entry:
                        group_hash = names.group_hash(group) if group else None
                        yield _Entry(step, keys[1], name, group_hash, value)
            if kinds and kinds.isdisjoint(_KINDS):
                raise SourceError(self._path, f"{quoted(label)} has neither `collective` nor `p2p`")

    def member(self, parent: _Object, key: str, owner: str) -> _Object:
        if not isinstance(child := parent.get(key), dict):
            raise SourceError(self._path, f"{quoted(owner)} has no object under {quoted(key)}")
        return child

    def number(self, value: Any, what: str) -> Decimal | None:
        """Read a number as a decimal, so that converting its unit does not round it again."""
        try:
            number = Decimal(value) if type(value) in (int, float, str) else None
        except InvalidOperation:
            number = None
        if number is not None and number.is_finite() and number.copy_abs() < _MAX_VALUE:
            return number
        self._lose(value, what)
        return None

    def scaled(self, parent: _Object, key: str, factor: int) -> int | None:
        if (number := self.number(parent.get(key), key)) is None:
            return None
        if abs(result := round(number * factor)) < _MAX_VALUE:
            return result
        self._lose(parent[key], key)
        return None

    def _lose(self, value: object, what: str) -> None:
        self._unreadable_count += 1
        if not self._first_unreadable:
            found = "nothing" if value is None else quoted(str(value))
            self._first_unreadable = f"{found} under {what}"

    def report(self, notes: Notes) -> None:
        if self._unreadable_count:
            notes.loss(
                self._path,
                f"no usable number in {self._unreadable_count:,} of its values; read as NULL "
                f"(found {self._first_unreadable})",
            )


def _traffic(document: _Document, link: _Object) -> dict[str, Any]:
    return {
        "size_bytes": document.scaled(link, "Transit Size(MB)", 10**6),
        "transit_ns": document.scaled(link, "Transit Time(ms)", 10**6),
    }


def _used_links(document: _Document, bandwidth: _Object) -> list[dict[str, Any]]:
    used = {}
    for link_type in bandwidth:
        link = document.member(bandwidth, link_type, "Communication Bandwidth Info")
        if link.get("Transit Size(MB)") == 0:
            continue
        row = {"link_type": link_type, **_traffic(document, link)}
        if row["size_bytes"]:
            ratio = document.number(link.get("Large Packet Ratio"), "Large Packet Ratio")
            row["large_packet_ratio"] = None if ratio is None else float(ratio)
            row["packets"] = _packets(document, link.get("Size Distribution"))
            used[link_type] = row
    if used.keys() & names.ON_NODE_LINKS:
        used.pop("SDMA", None)  # it repeats them
    return list(used.values())


def _packets(document: _Document, distribution: object) -> int | None:
    if not isinstance(distribution, dict) or not distribution:
        return None
    total = 0
    for pair in distribution.values():
        count = pair[0] if isinstance(pair, list) and pair else None
        if (number := document.number(count, "Size Distribution")) is None:
            return None
        total += int(number)
    return total if abs(total) < _MAX_VALUE else None


def _totals(document: _Document) -> Iterator[_Entry]:
    """Yield the `-total` entries, and single ops that no `-total` entry of their group covers."""
    covered, has_single_ops = set(), False
    for entry in document.entries():
        if entry.name.endswith("-total"):
            op_type = entry.name.removesuffix("-total").lower()
            covered.add((entry.step, entry.kind, entry.group_hash, op_type))
            yield entry
        has_single_ops |= not _SUMMARY_ENTRY.search(entry.name)
    for entry in document.entries() if has_single_ops else ():
        op_type = entry.name.removeprefix("hcom_").partition("_")[0].lower()
        is_covered = (entry.step, entry.kind, entry.group_hash, op_type) in covered
        if not (is_covered or _SUMMARY_ENTRY.search(entry.name)):
            yield entry
