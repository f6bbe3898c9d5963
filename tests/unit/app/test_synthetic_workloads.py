"""Generated jobs wait where real ones do, and a fault's true cost can be computed."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest
from support.generated import collectives, outputs, read_csv, read_json

from rankhouse.synthetic import Cluster, simulate, step_lengths_ns

MS = 10**6
EXACT = Cluster(ranks=2, steps=1, noise=0)
EXPERTS = replace(EXACT, expert_parallel=2)
MIXED = Cluster(
    ranks=16,
    steps=2,
    tensor_parallel=2,
    expert_parallel=2,
    pipeline_stages=2,
    pipeline_schedule="1f1b",
    num_micro_batches=2,
    clock_skew_ns=10**7,
)


def of_type(timeline, op_type):
    return [kernel for kernel in timeline.kernels if kernel.op_type == op_type]


def total_ns(spans):
    return sum(span.duration_ns for span in spans)


def cost_ns(job, **fault):
    healthy, faulty = step_lengths_ns(job), step_lengths_ns(replace(job, **fault))
    return [faulty[step] - healthy[step] for step in healthy]


def pipeline(stages, micro_batches, **options):
    return replace(
        EXACT,
        ranks=stages,
        pipeline_stages=stages,
        num_micro_batches=micro_batches,
        pipeline_schedule="1f1b",
        **options,
    )


def passes(timeline):
    letters = {"FlashAttentionScore": "F", "FlashAttentionScoreGrad": "B"}
    return "".join(letters.get(kernel.op_type, "") for kernel in timeline.kernels)


def test_captures_describe_the_groups_as_megatron_forms_them(tmp_path):
    only_5 = replace(MIXED, steps=1, unprofiled=set(range(16)) - {5})
    metadata = read_json(outputs(tmp_path, only_5)[0].parent / "profiler_metadata.json")
    groups = metadata["parallel_group_info"].values()
    assert {group["group_name"]: group["global_ranks"] for group in groups} == {
        "default_group": list(range(16)),
        "tp": [4, 5],
        "dp": [1, 3, 5, 7],
        "exp": [5, 7],
        "dp_modulo_exp": [1, 5],
        "pp": [5, 13],
        "mp": [4, 5, 12, 13],
    }
    sizes = metadata["distributed_args"]
    assert [sizes[f"{kind}_parallel_size"] for kind in ("tensor_model", "expert_model")] == [2, 2]
    assert sizes["data_parallel_size"] == 16 // 2 // 2


def test_shards_divide_the_work_and_reduce_twice_in_each_pass_of_a_layer():
    whole, shard = simulate(EXACT)[0], simulate(replace(EXACT, tensor_parallel=2))[0]
    assert 2 * sum(k.flops for k in shard.kernels) == sum(k.flops for k in whole.kernels)
    assert Counter(op.group.role for op in shard.communication_ops) == {"tp": 2 * 2 * 2}


def test_with_mc2_a_healthy_rank_waits_inside_a_kernel():
    job = replace(EXACT, tensor_parallel=2, mc2=True)
    healthy, waiting = simulate(job)[0], simulate(replace(job, slow_host={1: 50 * MS}))[0]
    before, after = of_type(healthy, "MatmulAllReduce"), of_type(waiting, "MatmulAllReduce")
    assert (len(after), waiting.communication_ops) == (2 * 2 * 2, [])
    assert after[0].duration_ns - before[0].duration_ns == pytest.approx(50 * MS, abs=MS)
    assert total_ns(after[1:]) == total_ns(before[1:])


@pytest.mark.parametrize(("dispatch_kernels", "rows"), [(False, 3 * 8192), (True, 8192)])
def test_loaded_experts_take_longer_in_their_own_layer(dispatch_kernels, rows):
    job = replace(EXPERTS, dispatch_kernels=dispatch_kernels, expert_load={1: (1, 3)})
    even, loaded = (of_type(timeline, "GroupedMatmul") for timeline in simulate(job))
    ratios = [round(b.duration_ns / a.duration_ns, 3) for a, b in zip(even, loaded, strict=True)]
    assert ratios == [1] * 2 + [3] * 2 + [3] * 4 + [1] * 4  # forward 0 and 1, backward 1 and 0
    assert loaded[2].inputs[0].shape[0] == rows  # dispatch kernels hide the load from the shapes


def test_a_rank_waits_inside_combine_for_as_long_as_its_peers_experts_are_late(tmp_path):
    job = replace(EXPERTS, dispatch_kernels=True)
    waiting, loaded = simulate(replace(job, expert_load={1: 2}))
    combine = "MoeDistributeCombineV2"
    late_ns = sum(
        total_ns(of_type(loaded, op_type)) - total_ns(of_type(waiting, op_type))
        for op_type in ("GroupedMatmul", "SwiGlu", "SwiGluGrad")
    )
    assert late_ns > 10 * MS
    assert total_ns(of_type(waiting, combine)) - total_ns(of_type(loaded, combine)) == late_ns
    rows = read_csv(outputs(tmp_path, job)[0] / "kernel_details.csv")
    assert Counter((r["Type"], r["Accelerator Core"]) for r in rows if "Moe" in r["Type"]) == {
        ("MoeDistributeDispatchV2", "MIX_AIV"): 2 * 2,
        (combine, "MIX_AIV"): 2 * 2,
    }


def test_1f1b_warms_up_with_a_forward_pass_for_each_later_stage():
    orders = list(map(passes, simulate(pipeline(3, 4, layers=1))))
    assert orders == ["FFFBFBBB", "FFBFBFBB", "FBFBFBFB"]


def test_interleaving_warms_up_longer_and_joins_the_last_stage_to_the_first():
    timelines = simulate(pipeline(3, 6, pipeline_chunks=2))
    # Of 12 passes, two for each later stage and a round of 3 through the first chunk come first.
    assert list(map(passes, timelines)) == [
        "F" * warm_up + "FB" * (12 - warm_up) + "B" * warm_up for warm_up in (7, 5, 3)
    ]
    assert {0, 2} in map(set, collectives(timelines))


@pytest.mark.parametrize(("stages", "batches", "chunks"), [(3, 6, 1), (4, 4, 1), (4, 8, 2)])
def test_a_balanced_pipeline_has_the_bubble_of_its_schedule(stages, batches, chunks):
    # Kernels this slow leave the transfers no share of the step.
    job = pipeline(stages, batches, pipeline_chunks=chunks, stage_load=[100] * stages)
    middle = simulate(job)[1]
    bubble = 1 - total_ns(middle.kernels) / middle.steps[0].duration_ns
    assert bubble == pytest.approx((stages - 1) / (chunks * batches + stages - 1), abs=0.01)


def test_overlap_hides_the_gradients_of_all_layers_but_the_last():
    ops = simulate(replace(EXACT, layers=3))[0].communication_ops
    cost = cost_ns(replace(EXACT, layers=3), overlap_gradients=False)
    assert cost == [pytest.approx(total_ns(ops[:2]), rel=0.01)]


def test_the_straggler_can_be_another_rank_in_each_step():
    job = Cluster(ranks=3, steps=4, noise=0)
    turns = {0: {11}, 1: {12}, 2: {13}}
    fault = {"slow_compute": dict.fromkeys(turns, 2), "fault_steps": turns}
    ops = simulate(replace(job, **fault))[0].communication_ops
    assert [op.last_arriver for op in ops if op.step > 10] == [0, 0, 1, 1, 2, 2]
    healthy = simulate(job)[0]
    computing_ns = total_ns(healthy.kernels) / 4
    # The next straggler starts while the last one is still updating its weights.
    later_ns = computing_ns - total_ns(of_type(healthy, "ApplyAdamWV2")) / 4
    assert cost_ns(job, **fault) == pytest.approx([0, computing_ns, later_ns, later_ns], rel=0.001)


def test_a_host_bound_rank_takes_as_long_as_its_launches_unless_it_runs_a_graph():
    job = replace(EXACT, ranks=1)
    (timeline,) = simulate(replace(job, slow_launch={0: 200}))
    launches_ns = len(timeline.kernels) * 200 * 60_000
    assert timeline.steps[0].duration_ns == pytest.approx(launches_ns, rel=0.02)
    assert cost_ns(replace(job, graph_mode=True), slow_launch={0: 200})[0] < launches_ns / 40


@pytest.mark.parametrize(
    "fault",
    [
        {"slow_compute": {5: 1.5}},
        {"slow_host": {5: 90 * MS}},
        {"slow_launch": {5: 50}},
        {"slow_link": {(5, 4): 3}},
        {"expert_load": {5: 2}},
    ],
)
def test_a_fault_costs_time_and_leaves_the_noise_of_other_work_alone(fault):
    def norms(cluster):  # on the faulty rank too, unless they are what is slow
        ranks = [t for t in simulate(cluster) if t.rank not in fault.get("slow_compute", ())]
        return [k.duration_ns for timeline in ranks for k in of_type(timeline, "RmsNorm")]

    job = replace(MIXED, ranks=8, layers=1)
    assert norms(replace(job, **fault)) == norms(job)
    assert len(set(norms(job))) > 10
    assert min(cost_ns(job, **fault)) > MS


@pytest.mark.parametrize(
    "options", [{}, {"mc2": True, "dispatch_kernels": True}, {"graph_mode": True}]
)
def test_the_cheap_step_lengths_are_those_of_the_full_timelines(options):
    job = replace(MIXED, slow_compute={3: 1.2}, end_spread_ns=30_000, **options)
    timelines = simulate(job)
    edges = [max(t.steps[0].start_ns - t.clock_offset_ns for t in timelines)]
    edges += [max(t.steps[i].end_ns - t.clock_offset_ns for t in timelines) for i in (0, 1)]
    assert step_lengths_ns(job) == {10: edges[1] - edges[0], 11: edges[2] - edges[1]}
    for timeline in timelines:
        work = [*timeline.kernels, *timeline.communication_ops, *timeline.other_tasks]
        work.sort(key=lambda task: (task.stream_id, task.start_ns))
        assert all(a.end_ns <= b.start_ns for a, b in pairwise(work) if a.stream_id == b.stream_id)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"tensor_parallel": 3}, "tensor_parallel must divide"),
        ({"expert_parallel": 3}, "expert_parallel must divide"),
        ({"mc2": True}, "needs tensor_parallel"),
        ({"expert_load": {0: 2}}, "need expert_parallel"),
        ({"expert_parallel": 2, "expert_load": {0: (1, 2, 3)}}, "expert_load needs"),
        ({"pipeline_chunks": 2}, "several stages"),
        ({"fault_steps": {0: {10}}}, "no fault"),
        ({"slow_compute": {0: 2}, "fault_steps": {0: {0}}}, "steps are 10 to 12"),
    ],
)
def test_an_impossible_job_is_refused(mistake, message):
    with pytest.raises(ValueError, match=message):
        Cluster(**mistake)
