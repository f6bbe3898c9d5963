"""What has been released stays: the public surface, and the format of a warehouse.

promised.txt is today's surface; run this file to write it again. Each released-*.txt is the
surface of a release, and its checksum here keeps it from being edited to fit.
"""

import argparse
import dataclasses
import hashlib
import inspect
from pathlib import Path

import pytest

import rankhouse
from rankhouse.cli import build_parser
from rankhouse.schemas import PUBLIC_TABLES, TABLES
from rankhouse.schemas.bookkeeping import CAPTURE_FACTS, PUBLISHED_RUNS, READ_PROBLEMS
from rankhouse.schemas.model import Stage
from rankhouse.sources.capture import Capture
from rankhouse.transforms.engine.definitions import published_macros
from rankhouse.transforms.engine.settings import Settings
from rankhouse.warehouse.files import StoredFile
from rankhouse.warehouse.index import Entry, IndexedCapture
from rankhouse.warehouse.manifest import FileSet, Job, Remains
from rankhouse.warehouse.records import FORMAT_VERSION
from rankhouse.warehouse.state import Pack, State

TESTS = Path(__file__).parents[1]
RELEASES = {"7f628e0": "f3d5e3d479cdc27492c27f25b7a391f68525a1db4a5eb596c12489ad83941214"}


def public_surface():
    from rankhouse.flows import ingest as flow

    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    for name, command in commands.choices.items():
        flags = (flag for action in command._actions for flag in action.option_strings)
        yield f"command {name}", set(flags)
    for name, value in {
        **{n: getattr(rankhouse, n) for n in rankhouse.__all__},
        "flow": flow.fn,
    }.items():
        if inspect.isfunction(value):
            yield f"python {name}", set(inspect.signature(value).parameters)
        else:
            members = {*vars(value), *getattr(value, "__annotations__", ())}
            yield f"python {name}", {member for member in members if not member.startswith("_")}
    for table in PUBLIC_TABLES:
        columns = table.catalog_columns
        yield f"table {table.name}", {f"{c.name}:{c.type.replace(' ', '')}" for c in columns}
    for name, macro in published_macros().items():
        yield f"macro {name}", {macro.helper[2].replace(" ", "")}


def stored_format():
    """What cannot be computed again without the sources."""
    stored = {
        table.name: [column.name for column in table.stored_columns]
        for table in TABLES.values()
        if table.stage is Stage.BASE and table not in (CAPTURE_FACTS, PUBLISHED_RUNS, READ_PROBLEMS)
    }
    for kind in (State, Settings, Pack, Entry, Job, FileSet, Remains, Capture):
        stored[kind.__name__] = [field.name for field in dataclasses.fields(kind)]
    for kind in (StoredFile, IndexedCapture):  # stored as lists, so their order counts
        stored[kind.__name__] = [",".join(kind._fields)]
    return {f"format{FORMAT_VERSION} {name}": set(members) for name, members in stored.items()}


def read(name):
    lines = (line.partition(" =") for line in (TESTS / name).read_text().splitlines())
    return {name: set(members.split()) for name, _, members in lines}


def test_nothing_becomes_public_or_stored_without_being_listed():
    assert dict(public_surface()) | stored_format() == read("promised.txt")


@pytest.mark.parametrize("release", RELEASES)
def test_nothing_released_has_gone(release):
    name = f"released-{release}.txt"
    assert hashlib.sha256((TESTS / name).read_bytes()).hexdigest() == RELEASES[release]
    surface = dict(public_surface())
    for subject, members in read(name).items():
        if not subject.startswith("format"):
            assert members <= surface[subject], subject


@pytest.mark.parametrize("release", RELEASES)
def test_a_change_to_a_released_format_has_a_new_version(release):
    released = read(f"released-{release}.txt")
    same_version = {n: m for n, m in released.items() if n.startswith(f"format{FORMAT_VERSION} ")}
    assert same_version in ({}, stored_format())


def test_the_flow_keeps_the_order_of_its_released_parameters():
    assert " ".join(inspect.signature(rankhouse.flows.ingest.fn).parameters).startswith(
        "paths warehouse job job_depth framework cann_version workers memory rules peak_tflops "
        "queue_warning_share queue_channel_share settle dask"
    )


if __name__ == "__main__":
    today = dict(public_surface()) | stored_format()
    lines = (" ".join([name, "=", *sorted(today[name])]) for name in sorted(today))
    (TESTS / "promised.txt").write_text("\n".join(lines) + "\n")
