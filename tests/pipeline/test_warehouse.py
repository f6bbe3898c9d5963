"""The catalog, and looking after a warehouse: rebuild, drop, gc, versions and the lock."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from dataclasses import replace

import duckdb
import pytest
from support import SMALL, cli, files_in, load, oldest_duckdb, rows, snapshot

import rankhouse
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline import maintenance
from rankhouse.schemas import PUBLIC_TABLES
from rankhouse.synthetic import write_cluster
from rankhouse.transforms.engine.definitions import published_macros
from rankhouse.warehouse.verification import verify
from rankhouse.warehouse.writer import open_writer

DECLARED = sorted((t.name, c.name, c.type, c.doc) for t in PUBLIC_TABLES for c in t.catalog_columns)
DESCRIBE = """
    SELECT table_name, column_name, data_type, comment FROM duckdb_columns() WHERE NOT internal
    ORDER BY ALL
"""
STEP_0 = "WITH s AS (FROM steps WHERE job = 'db-level1' AND rank = 0)"
MACRO_CALLS = {
    "as_ms(12_500_000) || as_percent(0.125)": "12.5 ms12.5%",
    "SELECT top_items(x::VARCHAR, x) FROM range(6) t(x)": "5; 4; 3; 2; 1; and 1 more",
    "[is_matmul('MatMulV3'), is_attention('Add')]": "[true, false]",
    "[is_culprit('not_profiled'), is_machine_fault('not_profiled')]": "[true, false]",
    "elements(parse_shapes('2,3;;4')[1])": "6.0",
    "version_key('8.0.RC3') < version_key('8.0.0')": "true",
    f"{STEP_0} SELECT outside_ns FROM time_outside('s', 's')": "0",
    f"{STEP_0} SELECT idle_ns < exposed_ns FROM idle_during('s'), exposed_during('s')": "true",
}


def rebuild(warehouse):
    return maintenance.rebuild(IngestOptions((), warehouse, workers=1))


def test_every_table_and_column_has_its_declared_type_and_comment(real_warehouse):
    assert rows(real_warehouse, DESCRIBE) == DECLARED
    views = rows(real_warehouse, "SELECT view_name, comment FROM duckdb_views() WHERE NOT internal")
    assert dict(views) == {table.name: table.doc for table in PUBLIC_TABLES}


def test_a_plain_duckdb_1_4_reads_every_table_and_macro_from_any_directory(real_warehouse):
    script = f"""
import json
tables = [name for (name,) in db.sql("SHOW TABLES").fetchall()]
counts = {{name: len(db.sql(f"FROM {{name}}").fetchall()) for name in tables}}
answers = [db.sql(f"SELECT ({{call}})::VARCHAR").fetchone()[0] for call in {list(MACRO_CALLS)}]
print(json.dumps([duckdb.__version__[:4], counts, answers]))
"""
    output = subprocess.check_output(**oldest_duckdb(real_warehouse, script))
    counts = {name: count for name, (count, _) in snapshot(real_warehouse).items()}
    assert json.loads(output) == ["1.4.", counts, list(MACRO_CALLS.values())]


def test_each_published_macro_has_a_comment_and_is_tried_above(real_warehouse):
    listed = "SELECT function_name FROM duckdb_functions() WHERE NOT internal AND comment != ''"
    names = {name for (name,) in rows(real_warehouse, listed)}
    assert names == published_macros().keys()
    assert all(f"{name}(" in "".join(MACRO_CALLS) for name in names)


def test_rows_keep_their_order_although_the_run_is_looked_up(real_warehouse):
    found = rows(real_warehouse, "SELECT job, rank, kernel_id, run FROM kernel_details")
    assert found == sorted(found)


def test_keys_identify_rows(real_warehouse):
    for table in (table for table in PUBLIC_TABLES if table.key):
        owner = [name for name in ("job", "capture") if name in table.column_names]
        sql = f"SELECT {', '.join((*owner, *table.key))} FROM {table.name} GROUP BY ALL"
        assert rows(real_warehouse, f"{sql} HAVING count(*) > 1") == [], table.name


def test_a_move_and_a_lost_catalog_lose_nothing_and_rebuild_repairs_them(job, warehouse, tmp_path):
    load(job, warehouse)
    before = snapshot(warehouse)
    shutil.rmtree(job)
    moved = warehouse.rename(tmp_path / "moved")
    for damage in (lambda: None, (moved / "catalog.duckdb").unlink):
        damage()
        assert snapshot(moved) == before
        assert rebuild(moved).ok
        with closing(duckdb.connect(moved / "catalog.duckdb", read_only=True)) as plain:
            assert plain.sql("SELECT count(DISTINCT rank) FROM tasks").fetchall() == [(3,)]
        assert snapshot(moved) == before


def test_rebuild_replaces_a_lost_derived_file(job, warehouse):
    load(job, warehouse)
    before = snapshot(warehouse)
    next(warehouse.rglob("kernel_details.parquet")).unlink()
    assert rebuild(warehouse).ok
    assert snapshot(warehouse) == before


def test_drop_and_gc_free_space_without_breaking_a_reader(job, warehouse):
    write_cluster(job.parent / "other", replace(SMALL, ranks=1))
    load(job.parent, warehouse)
    count = "SELECT count(DISTINCT job) FROM kernel_details"
    with closing(rankhouse.connect(warehouse)) as earlier:
        assert maintenance.drop(warehouse, "job")[0] == 3
        freed, kept, _ = maintenance.collect_garbage(warehouse, grace_seconds=3600)
        assert (freed.files, earlier.execute(count).fetchall()) == (0, [(2,)])
    freed, left, _ = maintenance.collect_garbage(warehouse, grace_seconds=0)
    assert (freed.files, left) == (kept, 0)
    assert len(list((warehouse / "data").iterdir())) == 1
    assert rows(warehouse, count) == [(1,)]

    maintenance.drop(warehouse, "other")
    assert {count for count, _ in snapshot(warehouse).values()} == {0}
    assert rows(warehouse, DESCRIBE) == DECLARED


def test_a_newer_format_is_refused_untouched(job, warehouse):
    warehouse.mkdir()
    (warehouse / "warehouse.json").write_text('{"format_version": 3, "novel": true}')
    before = files_in(warehouse)
    for attempt in (
        lambda: load(job, warehouse),
        lambda: rankhouse.connect(warehouse),
        lambda: rebuild(warehouse),
        lambda: verify(warehouse),
        lambda: maintenance.collect_garbage(warehouse, 0),
    ):
        with pytest.raises(rankhouse.RankhouseError, match="format version 3"):
            attempt()
    assert files_in(warehouse) == before


def test_someone_elses_folder_is_not_taken_for_a_warehouse(job, warehouse):
    (warehouse / "data").mkdir(parents=True)
    (warehouse / "data/precious").write_text("x")
    before = files_in(warehouse)
    with pytest.raises(rankhouse.RankhouseError, match="no warehouse"):
        load(job, warehouse)
    assert files_in(warehouse) == before


def test_a_second_writer_is_refused_by_name(job, warehouse):
    with open_writer(warehouse, "rebuild", create=True):
        refused = cli("ingest", job, "-w", warehouse)
    assert refused.returncode == 1
    assert f"locked by rankhouse rebuild (pid {os.getpid()} " in refused.stderr


def test_an_open_shell_blocks_no_ingest_and_keeps_its_snapshot(job, warehouse):
    load(job, warehouse)
    write_cluster(job.parent / "other", replace(SMALL, ranks=1))
    count = "SELECT count(DISTINCT job) FROM kernel_details"
    with closing(duckdb.connect(warehouse / "catalog.duckdb", read_only=True)) as shell:
        assert cli("ingest", job.parent, "-w", warehouse).returncode == 0
        assert shell.execute(count).fetchall() == [(1,)]
        assert rows(warehouse, count) == [(2,)]
