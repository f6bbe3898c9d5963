"""Generated communication is recorded as HCCL and msprof record it."""

from collections import Counter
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
)

from rankhouse.synthetic import Cluster, simulate

PAIR = Cluster(ranks=2, steps=1)  # an all-reduce for each of two layers
TWO_HOSTS = replace(PAIR, ranks_per_host=1, rdma_sends=True)
LAYER_BYTES = 2 * (4 * 4096 * 4096 + 3 * 4096 * 11264)
ACTIVATION_BYTES = 2 * 4096 * 4096
OPS = "SELECT value, startNs, endNs FROM COMMUNICATION_OP JOIN STRING_IDS ON id = opName"
PIECES = """
    SELECT kind.value, rdma.name, link.name, size, startNs, endNs
    FROM COMMUNICATION_TASK_INFO AS piece
    JOIN TASK USING (globalTaskId)
    JOIN STRING_IDS AS kind ON kind.id = piece.taskType
    JOIN ENUM_HCCL_RDMA_TYPE AS rdma ON rdma.id = rdmaType
    JOIN ENUM_HCCL_LINK_TYPE AS link ON link.id = linkType
    WHERE opId = 1 AND planeId = 1 ORDER BY contextId
"""


def first_op(output, kind="collective"):
    return next(iter(read_json(output / "communication.json")["step10"][kind].values()))


@pytest.mark.parametrize(
    "option",
    [
        {"hccl_expansion": "aiv"},
        {"hccl_expansion": "aicpu"},
        {"switched_links": True},
        {"rdma_sends": True},
        {"own_op_indices": True},
        {"framework": "mindspore"},
    ],
)
def test_how_a_job_is_recorded_changes_no_time(option):
    def spans(cluster):
        work = (w for rank in simulate(cluster) for w in rank.kernels + rank.communication_ops)
        return [(task.start_ns, task.end_ns) for task in work]

    job = Cluster(ranks=9, ranks_per_host=2, pipeline_stages=3, steps=1, layers=1)
    assert spans(replace(job, **option)) == spans(job)


@pytest.mark.parametrize(("level", "task_type"), [(0, "N/A"), (1, "COMMUNICATION")])
def test_a_collective_on_the_vector_cores_has_a_twin_in_every_form(tmp_path, level, task_type):
    output = outputs(tmp_path, replace(PAIR, hccl_expansion="aiv", level=level))[0]
    spans = [row[1:] for row in query(database(output), OPS)]
    assert len(spans) == 2
    assert query(
        database(output),
        "SELECT core.value, startNs, endNs FROM COMPUTE_TASK_INFO AS info "
        "JOIN TASK USING (globalTaskId) JOIN STRING_IDS AS name ON name.id = info.name "
        "JOIN STRING_IDS AS core ON core.id = info.taskType WHERE name.value = 'AivKernel'",
    ) == [(task_type, *span) for span in spans]

    rows = read_csv(output / "kernel_details.csv")
    assert [
        (row["Name"][:9], nanoseconds(row["Start Time(us)"]), nanoseconds(row["Duration(us)"]))
        for row in rows
        if row["Accelerator Core"] == "COMMUNICATION"
    ] == [(name, start, end - start) for start, end in spans for name in ("hcom_allR", "AivKernel")]
    twins = [event for event in slices(output) if event["name"] == "AivKernel"]
    assert [nanoseconds(event["ts"]) for event in twins] == [start for start, _ in spans]


def test_the_vendor_leaves_twins_out_of_computing_and_cannot_split_their_time(tmp_path):
    plain = outputs(tmp_path / "plain", PAIR)[0]
    aiv = outputs(tmp_path / "aiv", replace(PAIR, hccl_expansion="aiv"))[0]
    assert read_csv(aiv / "step_trace_time.csv") == read_csv(plain / "step_trace_time.csv")
    times = first_op(aiv)["Communication Time Info"]
    assert times["Idle Time(ms)"] == times["Elapse Time(ms)"] > 0


def test_aicpu_ops_say_so_in_their_names(tmp_path):
    output = outputs(tmp_path, replace(PAIR, hccl_expansion="aicpu"))[0]
    digits = simulate(PAIR)[0].groups[0].hash[-3:]
    names = [f"hcom_allReduce_AicpuKernel_{digits}_{index}_1" for index in (0, 1)]
    assert [row[0] for row in query(database(output), OPS)] == names
    assert set(names) < {row["Name"] for row in read_csv(output / "kernel_details.csv")}


def test_pieces_say_hccs_sw_where_the_vendors_summaries_say_hccs(tmp_path):
    plain = outputs(tmp_path / "plain", PAIR)[0]
    switched = outputs(tmp_path / "switched", replace(PAIR, switched_links=True))[0]
    sent = [row[2:4] for row in query(database(switched), PIECES) if row[3]]
    assert sent == [("HCCS_SW", LAYER_BYTES // 2)] * 2  # reduce-scatter, then all-gather
    assert "HCCS_SW" in {event["args"].get("link type") for event in slices(switched)}
    for name in ("communication.json", "communication_matrix.json"):
        assert read_json(switched / name) == read_json(plain / name)


def test_a_collective_crosses_hosts_in_five_pieces_that_the_vendor_times_as_one(tmp_path):
    output = outputs(tmp_path, TWO_HOSTS)[0]
    pieces = query(database(output), PIECES)
    signal = [("RDMASend", "RDMA_SEND_NOTIFY", "ROCE", 4)]
    signal.append(("Notify_Wait", "INVALID_TYPE", "INVALID_TYPE", 0))
    transfer = [("RDMASend", "RDMA_SEND_PAYLOAD", "ROCE", LAYER_BYTES // 2), *signal, *signal]
    assert [piece[:4] for piece in pieces[:12]] == signal + transfer + transfer
    assert pieces[2][5] - pieces[2][4] < 1_000  # the payload's own piece only rings a doorbell

    rdma = first_op(output)["Communication Bandwidth Info"]["RDMA"]
    assert rdma["Transit Size(MB)"] == LAYER_BYTES / 1e6
    assert rdma["Transit Time(ms)"] == (pieces[11][5] - pieces[2][4]) / 1e6
    assert rdma["Bandwidth(GB/s)"] == pytest.approx(22, rel=0.03)


def test_a_send_crosses_hosts_in_three_pieces_and_its_receive_is_the_vendors_bubble(tmp_path):
    first, second = outputs(tmp_path, replace(TWO_HOSTS, pipeline_stages=2, batch_p2p=False))
    pieces = query(database(first), PIECES)
    assert [piece[0] for piece in pieces[2:5]] == ["RDMASend", "RDMASend", "Notify_Wait"]
    rdma = first_op(first, "p2p")["Communication Bandwidth Info"]["RDMA"]
    assert rdma["Transit Size(MB)"] == ACTIVATION_BYTES / 1e6
    assert rdma["Transit Time(ms)"] == (pieces[4][5] - pieces[2][4]) / 1e6

    receives = [end - start for name, start, end in query(database(second), OPS) if "rec" in name]
    (step,) = read_csv(second / "step_trace_time.csv")
    assert len(receives) == 4
    assert nanoseconds(step["Bubble"]) == sum(receives)


@pytest.mark.parametrize("option", [{"own_op_indices": True}, {"pipeline_schedule": "1f1b"}])
def test_each_rank_counts_its_own_ops_so_partners_can_have_different_names(option):
    timelines = simulate(Cluster(ranks=3, pipeline_stages=3, steps=1, layers=1, **option))
    for timeline in timelines:
        ops = [op for op in timeline.communication_ops if op.kind == "p2p"]
        assert [int(op.name.split("_")[-2]) for op in ops] == list(range(len(ops)))
    pairs = [parts for parts in collectives(timelines) if len(parts) == 2]
    assert set(map(tuple, map(sorted, pairs))) == {(0, 1), (1, 2)}
    assert all(len({op.end_ns for op in pair.values()}) == 1 for pair in pairs)
    assert Counter(len({op.name for op in pair.values()}) for pair in pairs)[2] > len(pairs) / 2


def test_members_end_within_the_spread_on_skewed_clocks():
    cluster = Cluster(ranks=4, ranks_per_host=2, clock_skew_ns=10**9, end_spread_ns=50_000)
    timelines = simulate(cluster)
    assert abs(timelines[0].clock_offset_ns - timelines[2].clock_offset_ns) > 10**6
    found = collectives(timelines)
    assert len(found) == 3 * 2  # steps and layers
    for parts in found:
        ends = [op.end_ns - timelines[rank].clock_offset_ns for rank, op in parts.items()]
        assert 0 < max(ends) - min(ends) <= 50_000
