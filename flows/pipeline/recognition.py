"""Tell which stored capture a source is: the one found at its path before, or one that moved."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from rankhouse.flows.pipeline.draft import Draft
from rankhouse.schemas.errors import Problem
from rankhouse.sources.capture import Capture
from rankhouse.sources.identity import marks_from_fingerprint, marks_of
from rankhouse.sources.io.folders import is_emptied, is_gone
from rankhouse.sources.source import READER_VERSION, Source, capture_id
from rankhouse.warehouse.index import IndexedCapture


class Identity(NamedTuple):
    id: str
    stored: Capture | None = None  # None if it is new, or if its job's manifest is damaged
    has_moved: bool = False


class KnownCaptures:
    """Looks in the index first, so that only the manifests of the jobs concerned are read."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._by_place: dict[str, list[IndexedCapture]] = defaultdict(list)
        for entry in draft.entries.values():
            for capture in entry.captures:
                self._by_place[capture.place].append(capture)
        self._captures_of = cache(lambda name: job.captures if (job := draft.read(name)) else {})
        self._by_path = cache(self._group_by_path)

    def at(self, place: str) -> list[Capture]:
        """Return the records of the captures in this folder or archive."""
        return [record for each in self._by_place.get(place, ()) if (record := self._record(each))]

    def identify(self, sources: Sequence[Source]) -> list[Identity]:
        in_place = list(map(self._in_place, sources))
        taken = {each.id for each in in_place if each}
        identities = []
        for source, found in zip(sources, in_place, strict=True):
            identities.append(found or self._moved(source, taken) or self._new(source))
            taken.add(identities[-1].id)
        return identities

    def _in_place(self, source: Source) -> Identity | None:
        records = self._by_path(source.place).get(source.path, ())
        for record in records:
            if source.id == (record.found_as or record.id):
                return Identity(record.id, record)
        if (role := source.identifying_role) and source.has(role):
            for record in records:
                if record.facts.rank == source.rank and role in record.roles:
                    return Identity(record.id, record)
        here = self._by_place.get(source.place, ()) if not records else ()
        for each in here:
            is_the_one = each.id == source.id or (len(here) == 1 and not source.unpacked)
            if is_the_one and not self._record(each):
                return Identity(each.id)
        return None

    def _moved(self, source: Source, taken: set[str]) -> Identity | None:
        """Find a capture with the same files whose old place is gone. Otherwise this is a copy."""
        if not self._by_mark:
            return None
        marks = marks_of(source)
        # It may have files that format 1 did not read, and so did not mark.
        old_marks = marks_from_fingerprint(source.path, source.stamp().fingerprint, READER_VERSION)
        alike = {
            each.id: each for mark in (*marks, *old_marks) for each in self._by_mark.get(mark, ())
        }
        left = [c for c in alike.values() if c.id not in taken and _has_left(c.place, source)]
        # Of several identical captures, take the one whose path ends most like the new path.
        for each in sorted(left, key=lambda c: -_common_ending(c.place, source.place)):
            if (record := self._record(each)) and (
                set(record.marks) <= set(old_marks) or _has_its_files(record, source, marks)
            ):
                return Identity(record.id, record, has_moved=True)
            if not record and each.has_rows and set(each.marks) <= {*marks, *old_marks}:
                return Identity(each.id)  # its manifest is damaged
        return None

    def _new(self, source: Source) -> Identity:
        key = source.id
        while key in self._draft.job_of:  # a capture that has moved away keeps the id of this path
            key = capture_id(key)
        return Identity(key)

    def _record(self, capture: IndexedCapture) -> Capture | None:
        return self._captures_of(self._draft.job_of[capture.id]).get(capture.id)

    def _group_by_path(self, place: str) -> dict[str, list[Capture]]:
        by_path = defaultdict(list)
        for record in self.at(place):
            by_path[record.facts.path].append(record)
        return by_path

    @cached_property
    def _by_mark(self) -> dict[str, list[IndexedCapture]]:
        by_mark = defaultdict(list)
        for captures in self._by_place.values():
            for capture in captures:
                for mark in capture.marks:
                    by_mark[mark].append(capture)
        return by_mark


def relocated(capture: Capture, source: Source, parent: str) -> Capture:
    """Return the record of a capture that now lies where this source is."""
    old, new = capture.facts.path.split("/"), source.path.split("/")
    while old[1:] and old[-1] == new[-1]:  # its problems may name files beside its folder
        old.pop(), new.pop()

    def moved(problems: Sequence[Problem]) -> tuple[Problem, ...]:
        return tuple(
            replace(each, path=each.path.replace("/".join(old), "/".join(new), 1))
            for each in problems
        )

    return replace(
        capture,
        facts=replace(capture.facts, path=source.path),
        parent=parent,
        archive=source.place if source.unpacked else None,
        captures_in_archive=source.unpacked.captures if source.unpacked else 0,
        found_as=source.id,
        problems=moved(capture.problems),
        reload_problems=moved(capture.reload_problems),
    )


def _has_left(place: str, source: Source) -> bool:
    """Whether a capture's old place is gone or empty, or is now only a link to the source's."""
    now = source.unpacked.archive if source.unpacked else source.folder
    if not now.exists():  # an msprof device may have no folder of its own
        place, now = os.path.dirname(place), now.parent
    is_link = os.path.exists(place) and os.path.samefile(place, now)
    return is_link or is_gone(place) or is_emptied(place)


def _has_its_files(record: Capture, source: Source, marks: Sequence[str]) -> bool:
    """Whether the source has this capture's files, of which some may have been deleted or added.

    Different captures can share their small files, so those alone prove nothing.
    """
    if not (set(marks) <= set(record.marks) or set(record.marks) <= set(marks)):
        return False
    is_untouched = set(source.stamp().fingerprint) <= set(record.fingerprint)
    has_its_name = os.path.basename(record.facts.path) == source.folder.name
    return (record.has_rows and record.marks[0] in marks) or (is_untouched and has_its_name)


def _common_ending(one: str, other: str) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, reversed(one), reversed(other))))
