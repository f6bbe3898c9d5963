"""Only what changed is redone, and nothing stored is lost."""

import os
import shutil
import sqlite3
from contextlib import closing

import duckdb
import pytest
from support import edit, load, outcomes, profiler_db, ranks_of, rows, snapshot

from rankhouse.sources import reading as reading_module
from rankhouse.sources import source as source_module

SHIFT_STEPS = "UPDATE STEP_TIME SET endNs = endNs + 1000"
STEP_LENGTHS = "SELECT rank, step, step_ns FROM step_breakdown ORDER BY ALL"


def parquet_files(warehouse):
    return {path.relative_to(warehouse) for path in warehouse.rglob("*.parquet")}


def test_new_and_changed_ranks_end_equal_to_a_clean_ingest(job, warehouse, tmp_path):
    *_, changed, late = ranks_of(job)
    parked = late.rename(tmp_path / "parked")
    load(job, warehouse)
    parked.rename(late)
    edit(profiler_db(changed), SHIFT_STEPS)
    assert outcomes(load(job, warehouse)) == ["unchanged", "loaded", "loaded"]
    load(job, tmp_path / "clean")
    assert snapshot(warehouse) == snapshot(tmp_path / "clean")


def test_a_commit_that_is_only_in_the_wal_file_is_a_change(job, warehouse):
    with closing(sqlite3.connect(profiler_db(ranks_of(job)[0]), isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        load(job, warehouse)
        (rank, step, length), *_ = rows(warehouse, STEP_LENGTHS)
        writer.execute(SHIFT_STEPS)
        assert outcomes(load(job, warehouse)) == ["loaded", "unchanged", "unchanged"]
    assert rows(warehouse, STEP_LENGTHS)[0] == (rank, step, length + 1000)


def test_deleting_sources_deletes_nothing(job, warehouse):
    load(job, warehouse)
    before = snapshot(warehouse)
    whole, in_part, _ = ranks_of(job)
    shutil.rmtree(whole)
    profiler_db(in_part).unlink()
    assert outcomes(load(job, warehouse)) == ["unchanged", "unchanged"]
    assert snapshot(warehouse) == before


def test_a_failed_reload_keeps_the_last_good_data_until_it_is_mended(job, warehouse):
    load(job, warehouse)
    before = snapshot(warehouse)
    path = profiler_db(ranks_of(job)[1])
    content = path.read_bytes()
    path.write_bytes(content[:5000])
    assert outcomes(load(job, warehouse)) == ["unchanged", "failed", "unchanged"]
    assert {name for name, rows in snapshot(warehouse).items() if rows != before[name]} == {
        "problems",
        *("gates", "gate_metrics"),  # a run with an error is not judged
    }
    assert rows(warehouse, "SELECT message LIKE '%truncated%is kept' FROM problems") == [(True,)]

    assert load(job, warehouse).ok
    path.write_bytes(content)
    assert outcomes(load(job, warehouse)) == ["unchanged", "loaded", "unchanged"]
    assert snapshot(warehouse) == before


@pytest.mark.parametrize(("settle", "outcome"), [(None, "failed"), (0, "waiting")])
def test_a_capture_that_changes_while_read_is_not_published(
    job, warehouse, monkeypatch, settle, outcome
):
    read = reading_module.read_capture

    def read_while_the_profiler_writes(capture, source, *arguments, **options):
        reading = read(capture, source, *arguments, **options)
        if source.rank == 1:
            edit(profiler_db(source.folder), SHIFT_STEPS)
        return reading

    with monkeypatch.context() as patch:
        patch.setattr(reading_module, "read_capture", read_while_the_profiler_writes)
        assert outcomes(load(job, warehouse, settle=settle)) == ["loaded", outcome, "loaded"]
    assert rows(warehouse, "SELECT DISTINCT rank FROM tasks ORDER BY 1") == [(0,), (2,)]
    assert outcomes(load(job, warehouse)) == ["unchanged", "loaded", "unchanged"]


def test_a_fresh_copy_waits_to_settle_even_with_old_modification_times(job, warehouse):
    for path in job.rglob("*"):
        os.utime(path, (1e9, 1e9))
    assert outcomes(load(job, warehouse, settle="1h")) == ["waiting"] * 3
    assert rows(warehouse, "SELECT count(*) FROM problems WHERE message LIKE '%settle'") == [(3,)]
    assert outcomes(load(job, warehouse, settle=0)) == ["loaded"] * 3
    assert rows(warehouse, "FROM problems") == []


def test_a_new_reader_reads_everything_again(job, warehouse, monkeypatch):
    load(job, warehouse)
    monkeypatch.setattr(source_module, "READER_VERSION", source_module.READER_VERSION + 1)
    assert outcomes(load(job, warehouse)) == ["loaded"] * 3


def test_an_edited_macro_redoes_only_the_tables_that_use_it(job, warehouse, edit_definition):
    load(job, warehouse)
    before = parquet_files(warehouse)
    edit_definition("as_percent", "{:.1f}%", "{:.1f} percent")
    assert set(outcomes(load(job, warehouse))) == {"unchanged"}
    assert {path.stem for path in parquet_files(warehouse) - before} == {
        *("_capture_rule_results", "_run_rule_results", "findings", "checks"),
        *("replays", "critical_path", "_savings", "stragglers", "verdicts"),  # they price the rules
        *("_step_savings", "_joint_savings", "best_fixes", "finding_steps", "finding_evidence"),
        *("gates", "gate_metrics"),  # they read the stages and the problems
    }
    summary = (
        "SELECT evidence LIKE '%percent computing%' FROM findings WHERE rule = 'overall_summary'"
    )
    assert rows(warehouse, summary) == [(True,)]


def test_an_edited_view_is_published_without_redoing_a_table(job, warehouse, edit_definition):
    load(job, warehouse)
    before = parquet_files(warehouse)
    edit_definition("latest_runs", "count(*)", "41 + count(*)")
    load(job, warehouse)
    with closing(duckdb.connect(warehouse / "catalog.duckdb", read_only=True)) as plain:
        assert plain.sql("SELECT runs FROM latest_runs").fetchall() == [(42,)]
    assert parquet_files(warehouse) == before


def test_a_setting_redoes_only_the_tables_that_depend_on_it(job, warehouse):
    load(job, warehouse)
    before = parquet_files(warehouse)
    assert set(outcomes(load(job, warehouse, peak_tflops=100))) == {"unchanged"}
    redone = {path.stem for path in parquet_files(warehouse) - before}
    assert redone >= {"hardware", "mfu", "runs"}
    assert redone.isdisjoint({"kernel_details", "step_breakdown", "collectives"})
    assert load(job, warehouse).changed_jobs == ()
    assert rows(warehouse, "SELECT DISTINCT peak_tflops, source FROM hardware") == [
        (100, "setting")
    ]


@pytest.mark.parametrize("loss", ["a file", "the kernels"])
def test_a_reload_that_would_lose_rows_is_refused_once(job, warehouse, loss):
    load(job, warehouse)
    capture = ranks_of(job)[0]
    if loss == "a file":
        next(capture.glob("*/analysis.db")).unlink()
    else:
        edit(profiler_db(capture), "DELETE FROM TASK; DELETE FROM COMMUNICATION_OP")
    counts = "SELECT (SELECT count(*) FROM tasks), (SELECT count(*) FROM communication_bandwidth)"
    before = rows(warehouse, counts)
    assert outcomes(load(job, warehouse, job="renamed")) == ["failed", "loaded", "loaded"]
    assert rows(warehouse, counts) == before
    assert outcomes(load(job, warehouse, job="renamed")) == ["unchanged"] * 3


def test_a_second_database_in_a_flat_folder_does_not_double_the_first(job, warehouse, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    for capture in ranks_of(job)[:2]:
        shutil.copy2(profiler_db(capture), flat)
        load(flat, warehouse)
    assert rows(warehouse, "SELECT rank FROM captures ORDER BY rank") == [(0,), (1,)]
