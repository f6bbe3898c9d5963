"""Each analysis on a few rows, with numbers that can be added by eye."""

import random

import pytest

US = 1000


def kernel(start, end, kind="compute", **others):
    times = {"start_ns": start, "end_ns": end, "duration_ns": end - start}
    return {"step": 1, "kind": kind, "name": "k"} | times | others


def span(start, end, **others):
    return {"start_ns": start, "duration_ns": end - start} | others


def test_wait_is_from_the_previous_row_and_idle_from_the_latest_end(run_transform):
    assert run_transform(
        "kernel_details",
        "name, op_type, wait_ns, idle_ns",
        _communication_ops=[span(0, 100, name="hcom_allReduce__1_0_1")],
        _kernels=[
            span(s, s + 10, name=n, kind="compute") for n, s in (("a", 20), ("b", 50), ("c", 130))
        ],
    ) == [
        ("hcom_allReduce__1_0_1", "hcom_allReduce_", 0, 0),
        ("a", None, 0, 0),
        ("b", None, 20, 0),
        ("c", None, 70, 30),
    ]


def test_work_belongs_to_the_step_that_launched_it(run_transform):
    assert run_transform(
        "kernel_details",
        "name, step",
        _step_marks=[span(100, 200, step=7), span(200, 300, step=8)],
        host_calls=[span(at, at + 1, connection_id=at) for at in (50, 190, 310)],
        _kernels=[
            span(110, 111, name="launched before", connection_id=50, kind="compute"),
            span(250, 251, name="lagging", connection_id=190, kind="compute"),
            span(260, 261, name="never linked", kind="compute"),
            span(320, 321, name="launched after", connection_id=310, kind="compute"),
        ],
    ) == [("launched before", None), ("lagging", 7), ("never linked", 8), ("launched after", None)]


def test_a_row_with_no_step_id_takes_that_of_the_rows_around_it(run_transform):
    given = (None, 3, None, 3, None, 4)
    rows = [span(10 * n, 10 * n + 1, kind="compute", step=step) for n, step in enumerate(given)]
    steps = run_transform("kernel_details", "step", _kernels=rows)
    assert [step for (step,) in steps] == [None, 3, 3, 3, None, 4]


def test_step_parts_add_up(run_transform):
    assert run_transform(
        "step_breakdown",
        "preparing_ns, computing_ns, communication_ns, overlapped_ns, exposed_communication_ns, "
        "exposed_p2p_ns, bubble_ns, free_ns, tail_ns, step_ns",
        _step_marks=[span(0, 200, step=1)],
        kernel_details=[
            kernel(10, 40),
            kernel(20, 50),
            kernel(45, 70, "communication", name="hcom_allReduce__1_0_1"),
            kernel(100, 130, "communication", name="hcom_receive__1_1_1"),
            kernel(120, 150),
            kernel(0, 190, "schedule"),
        ],
    ) == [(10, 40 + 30, 25 + 30, 5 + 10, 20 + 20, 20, 30, 30, 50, 200)]


@pytest.mark.parametrize("seed", range(3))
def test_unions_equal_a_count_of_busy_nanoseconds(run_transform, seed):
    chance = random.Random(seed)
    kernels = [
        kernel(
            start,
            start + chance.randrange(25),
            chance.choice(["compute", "communication"]),
            step=step,
        )
        for step in range(20)
        for start in chance.choices(range(200), k=chance.randrange(1, 15))
    ]

    def busy(step, *kinds):
        own = [k for k in kernels if k["step"] == step and k["kind"] in kinds]
        return {ns for k in own for ns in range(k["start_ns"], k["end_ns"])}

    assert run_transform(
        "step_breakdown",
        "computing_ns, communication_ns, overlapped_ns, "
        "step_ns = computing_ns + exposed_communication_ns + free_ns",
        kernel_details=kernels,
    ) == [
        (len(compute), len(communicate), len(compute & communicate), True)
        for compute, communicate in (
            (busy(s, "compute"), busy(s, "communication")) for s in range(20)
        )
    ]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ({}, ("unexplained", None)),
        (
            {"tasks": [span(200 * US, 230 * US, listed=True, kernel_type="MEMCPY")]},
            ("unexplained", None),
        ),
        (
            {"tasks": [span(200 * US, 700 * US, listed=True, kernel_type="MEMCPY")]},
            ("device_task", "MEMCPY"),
        ),
        (
            {"tasks": [span(0, 2000 * US, listed=True, kernel_type="EVENT_WAIT")]},
            ("unexplained", None),
        ),
        ({"host_calls": [span(601 * US, 5000 * US, name="aclrtFree")]}, ("unexplained", None)),
        (
            {"host_calls": [span(600 * US, 5000 * US, name="aclrtFree")]},
            ("allocation", "aclrtFree"),
        ),
        (
            {
                "framework_calls": [
                    span(0, 10**12, kind="op", name="Module.forward"),
                    span(50 * US, 1200 * US, kind="op", name="aten::item"),
                ]
            },
            ("framework_op", "aten::item"),
        ),
        (
            {
                "framework_calls": [span(0, 2000 * US, kind="op", name="enumerate(DataLoader)")],
                "garbage_collections": [span(300 * US, 900 * US)],
            },
            ("garbage_collection", "garbage collection"),
        ),
    ],
)
def test_only_an_event_that_covers_half_a_gap_explains_it(run_transform, events, expected):
    kernels = [kernel(0, 100 * US), kernel(1100 * US, 1200 * US)]
    assert run_transform("idle_gaps", "cause, event", kernel_details=kernels, **events) == [
        expected
    ]


def test_mfu_counts_no_upper_bound_and_says_what_it_covers(run_transform):
    shapes = {"input_shapes": "1", "output_shapes": "1"}
    assert run_transform(
        "mfu",
        "flops, step_mfu, covered_share",
        kernel_details=[
            kernel(0, 30, op_class="matmul", flops=500, **shapes),
            kernel(30, 60, op_type="Conv2D", flops=300, **shapes),
            kernel(60, 80, op_type="PagedAttention", op_class="attention", flops=999, **shapes),
        ],
        hardware=[{"peak_tflops": 1}],  # 1,000 operations a nanosecond
        step_breakdown=[{"step": 1, "step_ns": 100}],
    ) == [(800, 0.008, 0.75)]


def test_a_range_that_states_its_flops_counts_once(run_transform):
    matmul = {"op_class": "matmul", "flops": 60, "input_shapes": "2,3;3,5", "output_shapes": "2,5"}
    assert run_transform(
        "mfu",
        "flops, covered_share",
        kernel_details=[kernel(0, 10, op_type="Conv2D"), kernel(20, 30, **matmul)],
        markers=[
            {"domain": "mfu_flops", "message": "500-conv", "connection_id": 1},
            {"domain": "mfu_flops", "message": "999-matmul", "connection_id": 2},
        ],
        tasks=[{"connection_id": n, "start_ns": s, "end_ns": s + 10} for n, s in ((1, 0), (2, 20))],
        hardware=[{"peak_tflops": 1}],
    ) == [(500 + 60, 1)]


def test_a_kernel_with_more_blocks_than_cores_does_not_raise_the_estimate(run_transform):
    def on_cube(blocks, rounds):
        cycles, time = 1800 * blocks, 1000 * rounds
        return kernel(
            0,
            1,
            task_type="AI_CORE",
            block_dim=blocks,
            aic_total_cycles=cycles,
            aic_total_time_ns=time,
        )

    kernels = [on_cube(8, 1), on_cube(24, 1), on_cube(48, 2)]
    assert run_transform("hardware", "cube_cores, mhz", kernel_details=kernels) == [(24, 1800)]


def member(rank, **others):
    return {"capture": f"c{rank}", "rank": rank, "run": 1, "group_hash": "g"} | others


def waits(run_transform, ops, size):
    ranks = sorted({op["rank"] for op in ops})
    usual = {"step": 1, "op_id": 0, "name": "hcom_allReduce__1_0_1", "kind": "collective"}
    group = {"ranks_seen": ranks, "members_expected": size, "complete": len(ranks) == size}
    return run_transform(
        "collective_waits",
        "rank, transit_ns, wait_ns, last_rank",
        _captures=list(map(member, ranks)),
        captures=list(map(member, ranks)),
        communication_groups=[member(0, **group)],
        _group_members=[member(rank, position=rank) for rank in range(size)],
        communication_ops=[usual | op | span(100 - op["duration_ns"], 100) for op in ops],
        _matches=[member(rank, op_id=0, collective_id=1) for rank in ranks],
    )


def test_the_shortest_member_arrived_last(run_transform):
    ops = [member(rank, duration_ns=ns) for rank, ns in enumerate((50, 10, 30))]
    assert waits(run_transform, ops, 3) == [(0, 10, 40, 1), (1, 10, 0, 1), (2, 10, 20, 1)]


def test_a_wait_passed_along_a_ring_is_traced_to_the_unseen_rank(run_transform):
    ops = [
        member(0, duration_ns=100, waited_for_position=3, waited_for_ns=85),
        member(1, duration_ns=95, waited_for_position=0, waited_for_ns=85),
    ]
    assert waits(run_transform, ops, 4) == [(0, 10, 90, 3), (1, 10, 85, 3)]


def test_an_unseen_rank_is_not_blamed_for_a_seen_straggler(run_transform):
    ops = [
        member(0, duration_ns=100, waited_for_position=3, waited_for_ns=85),
        member(1, duration_ns=10, waited_for_position=0, waited_for_ns=1),
    ]
    assert waits(run_transform, ops, 4) == [(0, 10, 90, 1), (1, 10, 0, 1)]


def test_missing_members_follow_the_spacing_of_those_seen(run_transform):
    assert run_transform(
        "_group_members",
        "rank, inferred",
        captures=[member(9), member(17)],
        _group_memberships=[
            member(9, position=1, least_size=4),
            member(17, position=2, least_size=4),
        ],
    ) == [(1, True), (9, False), (17, False), (25, True)]
