"""What the vendor's tools write under production settings, on a few rows."""

import pytest

US = 1000


def span(start, end, **others):
    return {"start_ns": start, "duration_ns": end - start} | others


@pytest.mark.parametrize(
    "twin",
    [
        {"name": "AivKernel", "kind": "compute"},
        {"name": "hcom_allReduce_AivKernel", "kind": "compute", "task_type": "AI_VECTOR_CORE"},
        {"name": "any", "kind": "compute", "task_type": "COMMUNICATION"},
    ],
)
def test_a_twin_counts_only_where_its_op_is_missing(run_transform, twin):
    assert run_transform(
        "kernel_details",
        "start_ns, kind",
        _communication_ops=[span(0, 100, name="hcom_allReduce__1_0_1")],
        _kernels=[span(1, 100, **twin), span(200, 300, **twin)],
    ) == [(0, "communication"), (200, "communication")]


def test_a_twin_among_the_ops_is_no_second_op(run_transform):
    names = ("hcom_allReduce__1_0_1", "AivKernel")
    ops = [span(0, 100, name=name) for name in names]
    assert run_transform("kernel_details", "name", _communication_ops=ops) == [names[:1]]


@pytest.mark.parametrize(
    ("name", "op_type", "group", "index"),
    [
        ("hcom_allReduce__865_2_1", "hcom_allReduce_", "865", 2),
        ("hcom_allReduce_AicpuKernel_868_0_1", "hcom_allReduce_", "868", 0),
        ("hcom_allGatherAicpuKernel_003_17_1", "hcom_allGather_", "003", 17),
        ("hcom_allReduce__865_-1_1", "hcom_allReduce_", "865", None),
    ],
)
def test_the_parts_of_an_ops_name(session_with, name, op_type, group, index):
    session, macros = session_with(), ["type_in_name", "group_in_name", "_index_in_name"]
    session.need(macros)
    calls = ", ".join(f"{macro}('{name}')" for macro in macros)
    assert session.execute(f"SELECT {calls}").fetchall() == [(op_type, group, index)]


def test_the_classes_of_kernels(run_transform):
    classes = {
        "MatMulV3": "matmul",
        "GroupedMatmul": "matmul",
        "FusedInferAttentionScore": "attention",
        "PagedAttention": "attention",
        "MoeDistributeDispatchV2": "fused_communication",
        "MoeDistributeCombine": "fused_communication",
        "MatmulAllReduce": "fused_communication",
        "AllGatherMatmul": "fused_communication",
        "MatmulReduceScatter": "fused_communication",
        "MoeInitRouting": "other",
    }
    typed = [{"op_type": op_type, "name": "k"} for op_type in classes]
    at_level_0 = [{"name": f"aclnn{op_type}_{op_type}"} for op_type in classes]
    at_level_0 += [{"name": f"{op_type}_3"} for op_type in classes]
    kernels = [span(n, n + 1, kind="compute", **k) for n, k in enumerate(typed + at_level_0)]
    found = run_transform("kernel_details", "op_class", _kernels=kernels)
    assert [op_class for (op_class,) in found] == 3 * list(classes.values())


def test_counters_that_cannot_be_true_are_marked(run_transform):
    counters = [
        {"aic_total_time_ns": 99 * US, "cube_utilization": 0.99},
        {"aiv_total_time_ns": 15_000 * 100 * US},
        {"cube_utilization": 294.67},
    ]
    assert run_transform(
        "kernel_details",
        "impossible_counters",
        _kernels=[span(n, n + 100 * US, kind="compute", counter_key=n) for n in range(4)],
        _kernel_counters=[row | {"counter_key": n} for n, row in enumerate(counters)],
    ) == [(False,), (True,), (True,), (False,)]


@pytest.mark.parametrize("model_id", [None, 4])
def test_a_graph_runs_in_the_step_of_its_start_although_it_was_launched_long_before(
    run_transform, model_id
):
    assert run_transform(
        "kernel_details",
        "step",
        _step_marks=[span(10_000, 11_000, step=7)],
        host_calls=[span(50, 51, connection_id=1)],
        _kernels=[span(10_100, 10_200, connection_id=1, kind="compute", model_id=model_id)],
    ) == [(7,)]


def test_an_op_of_a_graph_is_known_by_the_model_of_its_tasks(run_transform):
    assert run_transform(
        "kernel_details",
        "step",
        _step_marks=[span(100, 1000, step=7)],
        host_calls=[span(50, 51, connection_id=1)],
        tasks=[{"connection_id": 1, "model_id": 3}],
        _communication_ops=[span(200, 300, name="hcom_allReduce__1_0_1", connection_id=1)],
    ) == [(7,)]


def test_idle_time_covers_preparing_and_tail_but_not_the_work_of_the_step_before(run_transform):
    def step(number, start, preparing, busy, tail):
        times = {"device_start_ns": start, "preparing_ns": preparing, "tail_ns": tail}
        parts = {"computing_ns": busy, "exposed_communication_ns": 0, "free_ns": 0}
        return {"step": number} | times | parts

    # The host's steps are 0-100 and 100-200. The device works in 10-120 and 130-170.
    steps = [step(1, 10, 10, 110, -20), step(2, 130, 30, 40, 30)]
    assert run_transform("idle_gaps", "step, part, start_ns, end_ns", step_breakdown=steps) == [
        (1, "preparing", 0, 10),
        (2, "preparing", 120, 130),
        (2, "tail", 170, 200),
    ]


def test_an_rdma_transfer_lasts_from_its_send_to_the_end_of_the_next_wait(run_transform):
    def piece(piece_type, start, end, size=None):
        link = {"op_id": 0, "src_position": 0, "dst_position": 1, "size_bytes": size}
        return span(start, end, piece_type=piece_type, link_type="RDMA", **link)

    assert run_transform(
        "_link_traffic",
        "link_type, size_bytes, transit_ns",
        communication_ops=[{"op_id": 0, "step": 1}],
        communication_pieces=[
            piece("Notify_Wait", 0, 500),  # for the peer to be ready
            piece("RDMASend", 500, 505, 8000),
            piece("RDMASend", 505, 510, 4),
            piece("Notify_Wait", 510, 900),
        ],
    ) == [("RDMA", 8000, 400)]
