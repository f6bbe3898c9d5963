"""Seeded properties of the whole pipeline."""

import os
import random
import resource
from dataclasses import replace

import pytest
from support import SMALL, cli, load, ranks_of, rows, snapshot

import rankhouse
from rankhouse.flows.pipeline import batching
from rankhouse.sources.io import limits
from rankhouse.synthetic import Cluster, write_cluster

# Of each table, what both forms record. CSVs round the counters, and lack some ids.
SHARED_COLUMNS = {
    "kernel_details": "step, name, op_type, task_type, start_ns, end_ns, wait_ns, idle_ns, "
    "block_dim, input_shapes, output_data_types, launch_ns, framework_op, aic_total_cycles",
    "step_breakdown": "* EXCLUDE (job, capture)",
    "op_statistics": "op_type, task_type, calls, total_ns, median_ns",
    "api_statistics": "level, name, calls, total_ns, min_ns, max_ns",
    "steps": "step, start_ns, end_ns",
    "idle_time": "step, cause, gaps, total_ns",
    "mfu": "step, round(flops), matmul_ns",
    "communication_ops": "step, name, start_ns, duration_ns, size_bytes, waited_for_position",
    "links": "step, group_hash, dst_rank, link_type, size_bytes",
    "stragglers": "* EXCLUDE (job)",
    "memory_peaks": "component, allocated_bytes, reserved_bytes",
    "environment": "name, value",
}


def random_cluster(seed):
    chance = random.Random(seed)
    return Cluster(
        seed=seed,
        ranks=4,
        steps=chance.randint(1, 3),
        layers=1,
        level=(1, 2, 0)[seed % 3],
        pipeline_stages=chance.choice((1, 2)),
        ranks_per_host=chance.choice((2, 4)),
        slow_compute={chance.randrange(4): chance.uniform(1, 1.5)},
    )


@pytest.mark.parametrize("seed", range(3))
def test_text_and_database_give_the_same_tables(tmp_path, warehouse, seed):
    for form in ("db", "text"):
        write_cluster(tmp_path / "jobs" / form, random_cluster(seed), form)
    assert load(tmp_path / "jobs", warehouse).ok
    for table, columns in SHARED_COLUMNS.items():
        sql = f"SELECT rank, {columns} FROM {table} WHERE job = ? ORDER BY ALL"
        assert rows(warehouse, sql, "text") == rows(warehouse, sql, "db"), table


def test_order_workers_and_batching_change_nothing(tmp_path, monkeypatch):
    job = tmp_path / "job"
    write_cluster(job, random_cluster(0))
    assert rankhouse.ingest(job, tmp_path / "parallel", workers=2).ok
    *first, last = random.Random(0).sample(ranks_of(job), 4)
    monkeypatch.setattr(batching, "_BATCH_BYTES", 1)
    load(last, tmp_path / "piecemeal")
    load(first, tmp_path / "piecemeal")
    assert snapshot(tmp_path / "piecemeal") == snapshot(tmp_path / "parallel")


def test_captures_past_a_limit_are_refused_within_a_cap_on_memory_and_time(tmp_path, warehouse):
    captures = write_cluster(
        tmp_path / "job", replace(SMALL, ranks=6, steps=1), "text", trace=False
    )
    output = [capture / "ASCEND_PROFILER_OUTPUT" for capture in captures]
    (output[1] / "communication.json").write_text("[" * 10**6)
    with (output[2] / "kernel_details.csv").open("a") as file:
        file.write("x" * (2 * limits.LINE_BYTES))
    os.truncate(output[3] / "communication.json", 8 * limits.ANALYSIS_JSON_BYTES)
    os.truncate(captures[4] / "profiler_info_4.json", 8 * 2**30)
    header, *lines = (output[5] / "kernel_details.csv").read_text().splitlines()
    extra = range(limits.DISTINCT_COUNTERS + 1)
    widened = [
        header + "".join(f",c{n}" for n in extra),
        *(line + ",1" * len(extra) for line in lines),
    ]
    (output[5] / "kernel_details.csv").write_text("\n".join(widened) + "\n")

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    assert cli("ingest", tmp_path / "job", "-w", warehouse, preexec_fn=cap).returncode == 3
    assert rows(warehouse, "SELECT rank FROM captures WHERE status != 'failed'") == [(0,)]
    assert rows(warehouse, "SELECT rank FROM problems WHERE message LIKE '%limit%' ORDER BY 1") == [
        (rank,) for rank in range(1, 6)
    ]
