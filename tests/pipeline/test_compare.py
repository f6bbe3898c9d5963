import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from support import cli, load

import rankhouse
from rankhouse.compare import compare
from rankhouse.compare.sides import Selection
from rankhouse.synthetic import Cluster, simulate, write_cluster, write_data_pipeline

SIZES = (2, 8, 64)
SLOWED = "FlashAttentionScoreGrad"
SMALL = Cluster(ranks=2, steps=2, layers=1, noise=0)
STAGED = replace(SMALL, ranks=4, pipeline_stages=2, stage_load=(1, 1.5))
HOUR_NS = 3600 * 10**9


def healthy(ranks):
    steps = 1 if ranks > 8 else 3
    return Cluster(ranks=ranks, steps=steps, layers=1, ranks_per_host=4, clock_skew_ns=80_000_000)


def kernel_ns(cluster, op_type, rank=0):
    """The simulation's own time in an op type, in one step of a rank."""
    kernels = simulate(cluster)[rank].kernels
    return sum(k.end_ns - k.start_ns for k in kernels if k.op_type == op_type) / cluster.steps


def edit(folder):
    """Give the captures another chip, and another op in the place of one."""
    for path in folder.rglob("ascend_pytorch_profiler*.db"):
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("UPDATE STRING_IDS SET value = 'GatherV3' WHERE value = 'GatherV2'")
            db.execute("UPDATE NPU_INFO SET name = 'Ascend910C'")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("compare")
    clusters = {
        "reseeded": replace(healthy(8), seed=7, steps=5),
        "small": SMALL,
        "longer": replace(SMALL, steps=4),
        "deeper": replace(SMALL, layers=2, slow_ops={SLOWED: 1.5}),
        "edited": SMALL,
        "anonymous": replace(SMALL, metadata=False),
        "level0": replace(SMALL, level=0),
        "unmarked": replace(SMALL, steps=1, step_marks=False),
        "lopsided": replace(SMALL, slow_compute={1: 1.2}),
        "one bad step": replace(SMALL, steps=4, slow_compute={1: 2}, fault_steps={1: {12}}),
        "staged": STAGED,
        "twice/first": SMALL,
        "twice/second": replace(SMALL, start_ns=SMALL.start_ns + HOUR_NS, slow_ops={SLOWED: 2}),
    }
    for ranks in SIZES:
        clusters[f"base{ranks}"] = healthy(ranks)
        clusters[f"slow{ranks}"] = replace(healthy(ranks), seed=1, slow_ops={SLOWED: 2})
    for name, cluster in clusters.items():
        write_cluster(root / "in" / name, cluster)
    edit(root / "in/edited")
    write_data_pipeline(root / "in/queues")
    load(root / "in", root / "wh", job_depth=1)
    return root / "wh"


def compared(warehouse, base, new, **selections):
    with closing(rankhouse.connect(warehouse)) as db:
        return compare(db, base, new, **selections)


def named(changes, name):
    (change,) = (change for change in changes if change.name == name)
    return change


@pytest.mark.parametrize("ranks", SIZES)
def test_a_planted_regression_is_named_first_with_its_size(runs, ranks):
    result = compared(runs, f"base{ranks}", f"slow{ranks}")
    planted_ns = kernel_ns(SMALL, SLOWED)  # doubling it adds its healthy time once more
    for first in (result.op_types[0], result.ops[0]):
        assert (first.name, first.beyond_noise, first.from_count_ns) == (SLOWED, True, 0)
        assert first.change_ns == pytest.approx(planted_ns, rel=0.06)
    assert named(result.parts, "computing").change_ns == pytest.approx(planted_ns, rel=0.15)
    assert sum(p.change_ns for p in result.parts) == pytest.approx(result.step.change_ns, abs=3)
    assert result.warnings == []


def test_runs_of_different_length_compare_per_step(runs):
    result = compared(runs, "small", "longer")
    assert {op.change_ns for op in result.ops if op.kind == "compute"} == {0}
    assert all(op.base_calls == op.new_calls for op in result.ops)
    assert abs(result.change_percent) < 0.1


def test_a_change_splits_into_count_and_time_per_call(runs):
    op = named(compared(runs, "small", "deeper").ops, SLOWED)
    call_ns = kernel_ns(SMALL, SLOWED)
    assert (op.base_calls, op.new_calls) == (1, 2)
    assert op.from_count_ns == pytest.approx(call_ns, abs=5)  # one more call at the old time
    assert op.from_time_per_call_ns == pytest.approx(2 * 0.5 * call_ns, abs=5)


def test_kernels_of_one_type_are_told_apart_by_shape(runs):
    result = compared(runs, "small", "small")
    shapes = [op for op in result.ops if op.name == "MatMulV2"]
    assert len({op.input_shapes for op in shapes}) == len(shapes) == 4  # a layer's four weights
    total_ns = named(result.op_types, "MatMulV2").base_ns
    assert sum(op.base_ns for op in shapes) == pytest.approx(total_ns, abs=4)


def test_ops_that_appear_or_vanish_are_listed(runs):
    result = compared(runs, "small", "edited")
    gather_ns = kernel_ns(SMALL, "GatherV2")
    assert {(op.name, op.status, op.change_ns) for op in result.ops if op.status != "matched"} == {
        ("GatherV2", "vanished", -gather_ns),
        ("GatherV3", "appeared", gather_ns),
    }


def test_noise_is_the_spread_between_ranks(runs):
    op = named(compared(runs, "small", "lopsided").ops, SLOWED)
    call_ns = kernel_ns(SMALL, SLOWED)
    assert op.noise_ns == pytest.approx(0.2 * call_ns, abs=5)
    assert op.change_ns == pytest.approx(0.1 * call_ns, abs=5)
    assert op.beyond_noise is False


def test_two_ranks_or_two_steps_of_one_run_compare(runs):
    call_ns, job = kernel_ns(SMALL, SLOWED), "one bad step"
    ranks = compared(runs, job, job, of_base=Selection((0,)), of_new=Selection((1,)))
    op = named(ranks.ops, SLOWED)
    assert op.change_ns == pytest.approx(call_ns / 4, abs=5)
    # The steps take 1, 1, 2 and 1 calls' time: a deviation of 1/2, and a standard error of 1/4.
    assert op.noise_ns == pytest.approx(3 * call_ns / 4, abs=5) and not op.beyond_noise
    steps = compared(runs, job, job, of_base=Selection((1,), (11,)), of_new=Selection((1,), (12,)))
    assert named(steps.ops, SLOWED).change_ns == pytest.approx(call_ns, abs=5)
    assert steps.cannot_judge == []


def test_real_ranks_compare_by_module_op_call_and_memory(real_warehouse):
    sides = {"of_base": Selection((0,)), "of_new": Selection((1,))}
    result = compared(real_warehouse, "db-level1", "db-level1", **sides)
    forward_ns = sum(own.base_ns for own in result.modules if own.name.endswith(", forward"))
    assert forward_ns == pytest.approx(2_394_800, rel=0.01)
    assert named(result.framework_ops, "aten::addmm").base_calls == 3  # AlexNet's linear layers
    assert result.host_calls and result.memory[0].name == "peak"
    assert sum(each.change_bytes for each in result.memory[1:]) == result.memory[0].change_bytes


def test_alexnet_on_a_gpu_and_an_npu_matches_by_framework_op(shared, tmp_path):
    load([shared / "data/gpu/alexnet", shared / "data/pytorch/db-level1"], tmp_path)
    ops = compared(tmp_path, "alexnet", "db-level1").framework_ops
    assert {named(ops, name).status for name in ("convolution", "addmm")} == {"matched"}
    assert named(ops, "convolution_backward").status == "appeared"  # the GPU only infers


def test_the_page_has_the_tables_and_prev_is_the_run_before(runs, tmp_path):
    path = tmp_path / "changes.html"
    assert cli("compare", "twice@prev", "twice", "-o", path, "-w", runs).returncode == 0
    for expected in ("BASE twice@1", "NEW  twice@2", SLOWED, "Framework ops in both runs"):
        assert expected in path.read_text()


def test_uneven_pipeline_stages_are_not_noise(runs):
    assert kernel_ns(STAGED, SLOWED, rank=2) > 1.4 * kernel_ns(STAGED, SLOWED, rank=0)
    assert named(compared(runs, "staged", "staged").ops, SLOWED).noise_ns == 0


@pytest.mark.parametrize(("new", "group"), [("longer", "dp"), ("anonymous", "all ranks")])
def test_groups_match_by_role_or_else_by_members(runs, new, group):
    ops = compared(runs, "small", new).ops
    assert {(op.group, op.status) for op in ops if op.kind == "communication"} == {
        (group, "matched")
    }


@pytest.mark.parametrize(
    ("new", "warning"),
    [
        ("level0", "level is 1 in BASE and 0 in NEW"),
        ("level0", "kernels are matched by name"),
        ("unmarked", "NEW has no step marks"),
        ("base8", "2 of 2 are loaded in BASE and 8 of 8 in NEW"),
        ("edited", "chip is Ascend910B in BASE and Ascend910C in NEW"),
    ],
)
def test_a_difference_in_recording_is_a_warning(runs, new, warning):
    assert warning in "\n".join(compared(runs, "small", new).warnings)


def test_real_runs_match_across_levels_and_new_group_names(real_warehouse):
    ops = compared(real_warehouse, "db-level0", "db-level1").ops
    assert {op.status for op in ops} == {"matched"}
    assert named(ops, "hcom_allReduce_").new_calls == 4


def test_overhead_flags_and_vendor_ranks_are_warned_of(real_warehouse):
    warnings = "\n".join(compared(real_warehouse, "db-level1", "qwen3").warnings)
    assert "with_stack is True in BASE and False in NEW" in warnings
    assert "NEW has only the vendor's figures for ranks 1, 3" in warnings


def test_kernels_do_not_vanish_from_a_run_that_has_only_vendor_figures(shared, tmp_path):
    for job, rank in (("kernels", 0), ("vendor", 1)):
        (capture,) = (shared / "data/pytorch/qwen3").rglob(f"rank_{rank}_ascend_pt")
        shutil.copytree(capture, tmp_path / "in" / job / capture.name)
    load(tmp_path / "in", tmp_path / "wh")
    result = compared(tmp_path / "wh", "kernels", "vendor")
    assert {op.kind for op in result.ops} == {"communication"}
    assert any("kernels are not compared" in warning for warning in result.warnings)
    assert (result.step.noise_ns, result.step.beyond_noise) == (None, None)  # one rank each


def test_healthy_runs_pass_the_gate(runs):
    result = cli("compare", "base8", "reseeded", "--fail-over", "2", "-w", runs)
    assert (result.returncode, result.stderr) == (0, "")
    assert "exposed communication" in result.stdout


def test_a_regression_fails_the_gate_and_still_gives_its_json(runs):
    arguments = ("twice@1", "twice", "--fail-over", "2", "--format", "json")
    result = cli("compare", *arguments, "-w", runs)
    assert result.returncode == 1
    assert "more than --fail-over 2" in result.stderr
    answer = json.loads(result.stdout)
    assert (answer["base"]["run"], answer["new"]["run"]) == (1, 2)
    assert answer["ops"][0]["name"] == SLOWED


def test_a_faster_run_passes_the_gate(runs):
    assert cli("compare", "twice@2", "twice@1", "--fail-over", "0", "-w", runs).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("small", "smal"), 1, "there is no job 'smal'"),
        (("twice@3", "small"), 1, "no run 3 of job 'twice'. Those that exist: 1, 2"),
        (("small@prev", "small"), 1, "no run with steps before run 1"),
        (("small", "small", "--new-ranks", "9"), 1, "no whole rank 9"),
        (("small", "queues"), 1, "job 'queues' has no steps to compare"),
        (("small", "small", "--fail-over", "nan"), 2, "expected a percentage"),
    ],
)
def test_what_cannot_be_compared_is_a_clear_error(runs, arguments, status, message):
    result = cli("compare", *arguments, "-w", runs)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
