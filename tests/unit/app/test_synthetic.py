"""The generator's timelines are physically consistent, and its files look like the vendor's."""

import json
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import pytest
from support.generated import OUTPUT, nanoseconds, query, read_csv
from support.readers import DATA, needs_samples

from rankhouse.synthetic import (
    Cluster,
    Group,
    simulate,
    write_cluster,
    write_data_pipeline,
    write_msprof_cluster,
)

SMALL = Cluster(ranks=2, steps=2)
PIPELINED = Cluster(ranks=12, ranks_per_host=2, pipeline_stages=3, steps=2, clock_skew_ns=10**7)


def columns_by_table(path):
    columns = defaultdict(list)
    for table, name, declared_type in query(
        path, "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c"
    ):
        if name not in ("depth", "waitNs"):  # MindStudio Insight added these to one sample
            columns[table].append((name, declared_type))
    return dict(columns)


def computing_ns(timeline):
    return sum(kernel.duration_ns for kernel in timeline.kernels)


def test_group_hash_is_the_vendors():
    assert Group("group_name_0", "dp", ()).hash == "5862276093215481612"
    assert Group("group_name_19", "pp", ()).hash == "3985310405473756128"


def test_members_end_together_once_clocks_are_aligned():
    ends = defaultdict(list)
    timelines = simulate(PIPELINED)
    for timeline in timelines:
        for op in timeline.communication_ops:
            ends[op.group, op.name].append(op.end_ns - timeline.clock_offset_ns)
    assert len({timeline.clock_offset_ns for timeline in timelines}) == 6
    assert {len(members) for members in ends.values()} == {2, 4}
    assert all(len(set(members)) == 1 for members in ends.values())


def test_work_follows_its_launch_and_a_stream_does_one_thing_at_a_time():
    for timeline in simulate(PIPELINED):
        launches = {
            call.connection_id: call
            for call in timeline.host_calls
            if call.level in ("node", "acl")
        }
        steps = {step.id: step for step in timeline.steps}
        work = [*timeline.kernels, *timeline.communication_ops, *timeline.other_tasks]
        for task in work:
            launch, step = launches[task.connection_id], steps[task.step]
            assert step.start_ns < launch.end_ns < task.start_ns < task.end_ns < step.end_ns
        work.sort(key=lambda task: (task.stream_id, task.start_ns))
        assert all(a.end_ns <= b.start_ns for a, b in pairwise(work) if a.stream_id == b.stream_id)


def test_pieces_lie_within_their_op_and_a_plane_does_one_thing_at_a_time():
    for timeline in simulate(PIPELINED):
        for op in timeline.communication_ops:
            assert all(op.start_ns <= p.start_ns <= p.end_ns <= op.end_ns for p in op.pieces)
            pieces = sorted(op.pieces, key=lambda p: (p.plane, p.start_ns, p.end_ns))
            assert all(a.end_ns <= b.start_ns for a, b in pairwise(pieces) if a.plane == b.plane)


@pytest.mark.parametrize("fault", [{"slow_compute": {13: 1.3}}, {"slow_host": {13: 30_000_000}}])
def test_the_longest_wait_names_the_straggler_even_on_another_host(fault):
    timelines = simulate(Cluster(ranks=24, steps=1, **fault))
    for timeline in timelines[:13] + timelines[14:]:
        op = timeline.communication_ops[0]
        waits = [piece for piece in op.pieces if piece.kind == "Notify_Wait"]
        longest = max(waits, key=lambda piece: piece.duration_ns)
        assert op.group.ranks[longest.dst] == op.last_arriver == 13
        assert longest.duration_ns == op.wait_ns


def test_a_slow_link_slows_its_own_pieces_and_the_whole_op():
    healthy = simulate(SMALL)
    slowed = simulate(replace(SMALL, slow_link={(0, 1): 3}))

    def sending_ns(timeline):
        pieces = timeline.communication_ops[0].pieces
        return sum(piece.duration_ns for piece in pieces if piece.link == "HCCS")

    assert sending_ns(slowed[0]) == pytest.approx(3 * sending_ns(healthy[0]))
    assert sending_ns(slowed[1]) == sending_ns(healthy[1])
    assert slowed[1].communication_ops[0].duration_ns > sending_ns(slowed[0])


def test_stage_load_multiplies_the_computing_of_its_stage():
    even = Cluster(ranks=2, pipeline_stages=2, steps=1)
    before, after = simulate(even), simulate(replace(even, stage_load=(1, 2)))
    assert computing_ns(after[0]) == computing_ns(before[0])
    assert computing_ns(after[1]) == pytest.approx(2 * computing_ns(before[1]))


@pytest.mark.parametrize(
    "mistake",
    [
        {"slow_compute": {4: 2}},
        {"slow_ops": {"Matmul": 2}},
        {"pipeline_stages": 3},
        {"stage_load": (1, 2)},
        {"ranks_per_host": 2, "slow_link": {(0, 3): 2}},
    ],
)
def test_a_fault_that_could_have_no_effect_is_refused(mistake):
    with pytest.raises(ValueError, match=r"rank|slow_|stage"):
        simulate(Cluster(**mistake))


@pytest.mark.parametrize("form", ["db", "text"])
def test_the_seed_decides_every_byte(tmp_path, form):
    def written(name, seed):
        write_cluster(tmp_path / name, replace(SMALL, seed=seed), form)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert written("first", seed=1) == written("again", seed=1) != written("other", seed=2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"level": 0},
        {"level": 2, "counters": "ArithmeticUtilization"},
        {"framework": "mindspore", "counters": None},
        {"step_marks": False, "metadata": False},
        {"ranks": 1},
        {"ranks": 4, "pipeline_stages": 2, "ranks_per_host": 1, "unprofiled": (0,)},
    ],
)
def test_both_forms_state_the_simulated_times_to_the_nanosecond(tmp_path, options):
    cluster = replace(SMALL, **options)
    truth = next(timeline for timeline in simulate(cluster) if timeline.profiled)
    kernels = {(kernel.name, kernel.start_ns, kernel.duration_ns) for kernel in truth.kernels}
    ops = {(op.name, op.start_ns, op.duration_ns) for op in truth.communication_ops}
    db = next((write_cluster(tmp_path / "db", cluster)[0] / OUTPUT).glob("ascend_*.db"))
    text = write_cluster(tmp_path / "text", cluster, "text")[0] / OUTPUT

    in_db = query(
        db,
        "SELECT value, startNs, endNs - startNs FROM COMPUTE_TASK_INFO "
        "JOIN TASK USING (globalTaskId) JOIN STRING_IDS ON id = name",
    )
    in_csv = {
        (name, nanoseconds(row["Start Time(us)"]), nanoseconds(row["Duration(us)"]))
        for row in read_csv(text / "kernel_details.csv")
        for name in [row["Name"].split("/")[-1]]  # MindSpore puts the launch op first
    }
    in_trace = {
        (event["name"], nanoseconds(event["ts"]), nanoseconds(event["dur"]))
        for event in json.loads((text / "trace_view.json").read_text())
        if event["ph"] == "X"
    }
    assert set(in_db) == kernels
    assert in_csv == kernels | ops
    assert in_trace > kernels | ops


def test_a_healthy_step_is_mostly_computing_and_its_parts_add_up(tmp_path):
    steps = query(
        write_cluster(tmp_path, Cluster())[0] / OUTPUT / "analysis.db",
        "SELECT computing, communication_not_overlapped, overlapped, free, stage "
        "FROM StepTraceTime",
    )
    assert len(steps) == 3
    for computing, exposed, overlapped, free, stage in steps:
        assert computing + exposed + free == pytest.approx(stage, abs=0.0001)
        assert computing > 0.8 * stage
        assert overlapped > 0
        assert free < 0.01 * stage


@needs_samples
@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("name", ["ascend_pytorch_profiler_0.db", "analysis.db"])
def test_tables_have_the_columns_of_real_captures(tmp_path, level, name):
    ours = columns_by_table(write_cluster(tmp_path, replace(SMALL, level=level))[0] / OUTPUT / name)
    real = columns_by_table(DATA / f"pytorch/db-level{level}/rank0_ascend_pt" / OUTPUT / name)
    assert ours == {table: real.get(table) for table in ours}


@needs_samples
def test_csv_files_have_the_columns_of_real_captures(tmp_path):
    def headers(capture):
        return {path.name: list(read_csv(path)[0]) for path in (capture / OUTPUT).glob("*.csv")}

    ours = write_cluster(tmp_path, SMALL, "text", trace=False)[0]
    assert headers(ours) == headers(DATA / "pytorch/qwen3/rank_0_ascend_pt")
    assert not (ours / OUTPUT / "trace_view.json").exists()


@needs_samples
@pytest.mark.parametrize("name", ["ascend_task", "ai_core_op_summary", "ge_info", "runtime"])
def test_msprof_tables_have_the_columns_of_real_captures(tmp_path, name):
    write_msprof_cluster(tmp_path, ranks=1)
    pattern = f"PROF_*/*/sqlite/{name}.db"
    ours = columns_by_table(next(tmp_path.glob(pattern)))
    real = columns_by_table(next((DATA / "msprof/910b-mix").glob(pattern)))
    ours.pop("ai_core_metrics", None)  # no real run has these counters
    assert ours == {table: real.get(table) for table in ours}


@pytest.mark.parametrize(
    ("platform", "fops"),
    [
        ("1", "cube_fops + vector_fops"),
        ("5", "aic_cube_fops + aiv_vector_fops"),
        ("15", "aic_cube_fops"),
    ],
)
def test_msprof_counters_add_up_to_the_truth_while_task_ids_wrap(tmp_path, platform, fops):
    truth = write_msprof_cluster(tmp_path, ranks=1, platform=platform, task_id_limit=50)
    db = next(tmp_path.rglob("ai_core_op_summary.db"))
    assert query(db, f"SELECT sum({fops}) FROM ai_core_metrics") == [(sum(truth.values()),)]
    assert query(db, "SELECT max(task_id), max(batch_id) FROM ge_summary") == [(49, 2)]


def test_only_a_starved_rank_finds_its_queue_empty(tmp_path):
    write_data_pipeline(tmp_path, ranks=2, batches=20, starved={1})

    def empty_fetches(rank):
        lines = (tmp_path / f"minddata_aicpu_{rank}.txt").read_text().splitlines()
        return sum(line.endswith(" 0") for line in lines)

    assert [empty_fetches(0), empty_fetches(1)] == [0, 18]
