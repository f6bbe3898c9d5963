"""A generated capture holds the part of the job that its profiler saw, and no more."""

from dataclasses import replace

import pytest
from support.generated import (
    collectives,
    database,
    nanoseconds,
    outputs,
    query,
    read_csv,
    read_json,
    slices,
    tables,
)

from rankhouse.synthetic import Cluster, simulate, simulate_captures, write_cluster

JOB = Cluster(ranks=2)  # steps 10 to 12, each with two all-reduces
STEPS = "SELECT id, startNs, endNs FROM STEP_TIME"


def kernel_starts(output):
    """Return the starts of the kernels, on which the database, the CSV and the trace agree."""
    sql = "SELECT startNs FROM COMPUTE_TASK_INFO JOIN TASK USING (globalTaskId) ORDER BY 1"
    starts = [start for (start,) in query(database(output), sql)]
    rows = read_csv(output / "kernel_details.csv")
    assert [nanoseconds(r["Start Time(us)"]) for r in rows if "aclnn" in r["Name"]] == starts
    tasks = [event for event in slices(output) if "Task Type" in event["args"]]
    assert [nanoseconds(task["ts"]) for task in tasks if "aclnn" in task["name"]] == starts
    return starts


def test_a_late_rank_gives_the_same_numbers_to_later_steps_and_ops(tmp_path):
    cluster = replace(JOB, late_start={1: 1})
    punctual, late = outputs(tmp_path, cluster)
    whole = simulate(cluster)[1]
    assert query(database(late), STEPS) == [
        (step.id - 1, step.start_ns, step.end_ns) for step in whole.steps[1:]
    ]
    assert kernel_starts(late) == [kernel.start_ns for kernel in whole.kernels if kernel.step > 10]
    names = "SELECT value FROM COMMUNICATION_OP JOIN STRING_IDS ON id = opName"
    assert query(database(late), names) == query(database(punctual), names)

    found = collectives(simulate_captures(cluster))
    indices = [{rank: int(op.name[-3]) for rank, op in parts.items()} for parts in found]
    shared = [{0: index + 2, 1: index} for index in range(4)]
    assert indices == [{0: 0}, {0: 1}, *shared, {1: 4}, {1: 5}]


def test_an_unmarked_rank_has_its_kernels_and_no_step_in_any_file(tmp_path):
    marked, unmarked = outputs(tmp_path, replace(JOB, unmarked={1}))
    assert len(query(database(marked), STEPS)) == 3
    assert len(kernel_starts(unmarked)) == len(kernel_starts(marked))
    assert "STEP_TIME" not in tables(database(unmarked))
    assert query(unmarked / "analysis.db", "SELECT step FROM StepTraceTime") == [(None,)]
    assert "Step Id" not in read_csv(unmarked / "kernel_details.csv")[0]
    assert list(read_json(unmarked / "communication.json")) == ["step"]
    assert not any("ProfilerStep" in event["name"] for event in slices(unmarked))


def test_nothing_ends_after_the_profiler_stopped(tmp_path):
    output = outputs(tmp_path, replace(JOB, last_step_cut={1: 0.25}))[1]
    whole = simulate(JOB)[1]
    last = whole.steps[-1]
    stop_ns = last.start_ns + round(last.duration_ns / 4)
    assert query(database(output), STEPS)[-1] == (12, last.start_ns, stop_ns)
    assert kernel_starts(output) == [k.start_ns for k in whole.kernels if k.end_ns <= stop_ns]
    for table in ("TASK", "CANN_API", "PYTORCH_API", "COMMUNICATION_OP"):
        late = f"SELECT * FROM {table} WHERE CAST(endNs AS INTEGER) > {stop_ns}"
        assert query(database(output), late) == []


@pytest.mark.parametrize(
    ("step", "share", "summarised"), [(10, 0.5, "10 11 12"), (11, 1, "10 12")], ids=["half", "all"]
)
def test_lost_device_rows_leave_their_launches_and_their_step(tmp_path, step, share, summarised):
    intact, output = outputs(tmp_path, replace(JOB, lost_rows={1: {step: share}}))
    whole = simulate(JOB)[1]
    span = whole.steps[step - 10]
    lost = range(span.start_ns, span.start_ns + round(share * span.duration_ns))
    assert kernel_starts(output) == [k.start_ns for k in whole.kernels if k.start_ns not in lost]
    for table in ("CANN_API", "STEP_TIME"):
        count = f"SELECT count(*) FROM {table}"
        assert query(database(output), count) == query(database(intact), count)
    assert [row["Step"] for row in read_csv(output / "step_trace_time.csv")] == summarised.split()


def test_a_capture_can_lose_all_its_device_rows(tmp_path):
    output = outputs(tmp_path, replace(JOB, steps=1, lost_rows={0: {10: 1}}))[0]
    assert kernel_starts(output) == []


def test_a_large_job_can_be_written_a_few_ranks_at_a_time(tmp_path):
    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    job = Cluster(ranks=4, steps=1, layers=1, tensor_parallel=2, pipeline_stages=2)
    write_cluster(tmp_path / "at once", job)
    for others in ({0, 1}, {2, 3}):
        write_cluster(tmp_path / "in parts", replace(job, unprofiled=others))
    assert files(tmp_path / "in parts") == files(tmp_path / "at once")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"late_start": {2: 1}}, "no such rank"),
        ({"late_start": {1: -1}}, "late_start"),
        ({"last_step_cut": {1: 1}}, "last_step_cut"),
        ({"lost_rows": {1: {0: 1}}}, "steps from 10 to 12"),
        ({"lost_rows": {1: {10: 0}}}, "shares above 0"),
    ],
)
def test_an_impossible_window_is_refused(mistake, message):
    with pytest.raises(ValueError, match=message):
        replace(JOB, **mistake)
