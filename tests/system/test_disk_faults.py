"""Fail each write, rename and sync of a change in turn, and cut the power before each."""

import shutil
import sys
from contextlib import closing
from types import SimpleNamespace

import duckdb
import pytest
from support import at_hour, edit, load, profiler_db, require
from support.faulty_disk import FaultyDisk, write_tree
from support.released_warehouse import unpack

from rankhouse import RankhouseError
from rankhouse.flows.pipeline import maintenance
from rankhouse.synthetic import write_cluster
from rankhouse.warehouse import catalog, packs
from rankhouse.warehouse.state import read_state
from rankhouse.warehouse.verification import verify
from rankhouse.warehouse.writer import open_writer

pytestmark = pytest.mark.usefixtures("upkeep_in_process")
SEEN = """
    SELECT 'steps', count(*), sum(end_ns) FROM steps
    UNION ALL SELECT 'kernels', count(*), sum(end_ns) FROM kernel_details
    UNION ALL SELECT 'runs', count(*), sum(step_ns) FROM runs
    ORDER BY 1
"""


@pytest.fixture(autouse=True)
def _needs_linux():
    require(sys.platform == "linux", "the faulty disk needs /proc")


@pytest.fixture(autouse=True)
def _one_draft(tmp_path, monkeypatch):
    """Drafting a catalog takes longer than all the rest of a publish, and is always the same."""
    catalog.draft_catalog(draft := tmp_path / "draft.duckdb")
    monkeypatch.setattr(catalog, "draft_catalog", lambda path: shutil.copyfile(draft, path))


def seen(warehouse):
    """Give what a plain DuckDB client reads."""
    with closing(duckdb.connect()) as db:
        db.execute(f"ATTACH '{warehouse}/catalog.duckdb' AS w (READ_ONLY); USE w")
        return db.execute(SEEN).fetchall()


def restore(warehouse, tree):
    shutil.rmtree(warehouse)
    write_tree(warehouse, tree)


def record(warehouse, change, monkeypatch):
    """Make a change, and give each different thing that a power cut during it could leave."""
    with monkeypatch.context() as patch, closing(FaultyDisk(warehouse, patch)) as disk:
        cuts = []

        def cut():
            for keeps_top_entries in (False, True):
                if (tree := disk.after_power_cut(keeps_top_entries)) not in cuts:
                    cuts.append(tree)

        disk.before = cut
        change()
        return SimpleNamespace(cuts=cuts, last=disk.after_power_cut(), steps=disk.operations)


def assert_whole(warehouse, states):
    """Readers see one of the states, and so they do after the next writer, which loses nothing."""
    assert seen(warehouse) in states
    assert maintenance.collect_garbage(warehouse, 0)[2].ok
    assert seen(warehouse) in states
    found = verify(warehouse)
    assert (found.damage, found.unlisted) == ({}, [])


def ingest_that_merges_and_packs(tmp_path, warehouse, monkeypatch):
    first, _ = write_cluster(tmp_path / "profiles/a", at_hour(0, ranks=2))
    load(tmp_path / "profiles", warehouse)
    edit(profiler_db(first), "UPDATE STEP_TIME SET endNs = endNs + 1000")
    write_cluster(tmp_path / "profiles/b", at_hour(1))

    def change():
        with monkeypatch.context() as patch:
            patch.setattr(packs, "LEAST_JOBS", 2)
            load(tmp_path / "profiles", warehouse)
        maintenance.collect_garbage(warehouse, 0)

    return change


def migration(tmp_path, warehouse, monkeypatch):
    unpack(warehouse)
    with open_writer(warehouse, "test") as writer:  # its catalog has the paths of another place
        state = (warehouse / "warehouse.json").read_bytes()
        writer.publish(writer.state, {})
    (warehouse / "warehouse.json").write_bytes(state)
    write_cluster(tmp_path / "profiles/b", at_hour(1))
    return lambda: load(tmp_path / "profiles", warehouse)


@pytest.mark.parametrize("scenario", [ingest_that_merges_and_packs, migration])
def test_a_power_cut_leaves_the_old_state_or_the_new(scenario, tmp_path, warehouse, monkeypatch):
    change = scenario(tmp_path, warehouse, monkeypatch)
    old = seen(warehouse)
    recorded = record(warehouse, change, monkeypatch)
    new = seen(warehouse)
    assert old != new and len(recorded.cuts) > 10
    for tree in recorded.cuts:
        restore(warehouse, tree)
        assert_whole(warehouse, [old, new])
    restore(warehouse, recorded.last)  # what has been reported as done is never undone
    assert_whole(warehouse, [new])


def test_a_failed_write_rename_or_sync_leaves_the_old_state_or_the_new(
    tmp_path, warehouse, monkeypatch
):
    """The change is a drop of a job, with the packing of the rest: a publish that needs no SQL."""
    for hour, job in enumerate("abc"):
        write_cluster(tmp_path / "profiles" / job, at_hour(hour))
    load(tmp_path / "profiles", warehouse)
    old = seen(warehouse)

    def change():
        with open_writer(warehouse, "test") as writer, maintenance._pipeline(writer) as pipeline:
            pipeline.draft.drop("a")
            with monkeypatch.context() as patch:
                patch.setattr(packs, "LEAST_JOBS", 2)
                pipeline.pack()
            pipeline.publish()
            writer.collect_garbage(0)

    recorded = record(warehouse, change, monkeypatch)
    new = seen(warehouse)
    assert old != new and read_state(warehouse).packs
    assert {kind for kind, _ in recorded.steps} == {"write", "rename", "fsync"}
    for position, (_, path) in enumerate(recorded.steps):
        if path.suffix == ".parquet" and path.stem != "_step_marks":
            continue  # one line syncs them all
        restore(warehouse, recorded.cuts[0])
        with monkeypatch.context() as patch, closing(FaultyDisk(warehouse, patch)) as disk:
            disk.fail_at = position
            with pytest.raises(RankhouseError, match="disk or quota is full"):
                change()
        assert_whole(warehouse, [old, new])
