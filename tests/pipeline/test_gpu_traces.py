"""GPU traces whose every time is chosen here, so that each result can be worked out by hand."""

import gzip
import json

import pytest
from support import cli, load, outcomes, rows, snapshot
from support.kineto import BASE_NS, SEND_RECV, GpuTrace

US = 1000
WORLD = ("0", "default_pg", [0, 1, 2, 3])


def one_step(**options):
    trace = GpuTrace(**options)
    trace.step(1, 1000, 1000)
    trace.kernel("sgemm", 1100, 300)
    return trace


def data_parallel(rank, *, group="0", skew=0, **kernel):
    """Rank 2 computes for 6 ms where the others take 4. All then reduce for 1 ms."""
    trace = GpuTrace(rank, 4, [WORLD])
    for step in range(6):
        start = 10_000 + step * 8000 + step**2 * 50 + skew
        length = 6000 if rank == 2 else 4000
        trace.step(step, start, 7900)
        trace.kernel("sgemm", start + 100, length)
        trace.collective("allreduce", group, start + 100 + length, 7000 - length, **kernel)
    return trace


def host_far_ahead(waits_in_last_step):
    """The host queues a step in 0.3 ms, and the device takes 10 ms over it."""
    trace = GpuTrace()
    for step in range(4):
        waits = waits_in_last_step and step == 3
        trace.step(step, 1000 + 300 * step, 39_200 if waits else 300)
        trace.kernel("sgemm", 1100 + 10_000 * step, 10_000, launch=1050 + 300 * step)
    return trace


def buffers_full():
    """Steps have 20 kernels. The GPU's recording stops after 8 of step 2; the host's goes on."""
    trace = GpuTrace()
    for step in range(4):
        trace.step(step, 1000 * step, 1000)
        for n in range((20, 20, 8, 0)[step]):
            trace.kernel(f"kernel{n}", 1000 * step + 10 + 40 * n, 30, op=f"aten::op{n}")
    return trace


def custom_ops():
    trace = GpuTrace()
    trace.step(1, 1000, 20_000)
    trace.event("python_function", "train.py(88): run_epoch_with_dataloader", 1000, 20_000)
    trace.kernel("nvjet_tst_128x256", 1100, 100, op="_LayerNormLinear")
    trace.kernel("ln_fwd_kernel", 1300, 100, op="_LayerNormLinear")
    trace.kernel("ampere_sgemm_128x64_nn", 1500, 100, op="aten::cudnn_convolution")
    return trace


def pipeline_stage(rank):
    """Stage 0 computes for 3 ms and sends for 0.2 ms. Stage 1 waits for that, and computes."""
    trace = GpuTrace(rank, 2, [("1", "PIPELINE_MODEL_PARALLEL_GROUP", [0, 1])])
    for step in range(3):
        start = 10_000 + step * 8000
        trace.step(step, start, 7900)
        if rank == 0:
            trace.kernel("sgemm", start + 100, 3000)
            trace.collective("send", "1", start + 3100, 200, name=SEND_RECV)
        else:
            trace.collective("recv", "1", start + 100, 3200, name=SEND_RECV)
            trace.kernel("sgemm", start + 3300, 3000)
    return trace


def every_kind():
    trace = GpuTrace(3, 4, [WORLD], api="hip")
    trace.step(7, 1000, 1000)
    trace.event("gpu_user_annotation", "ProfilerStep#7", 1100, 5000, thread=7)
    trace.kernel("sgemm", "1100.001", "300.003", launch=1050)
    trace.memory(1050, 512, address=64, allocated=2560)
    trace.event("gpu_memcpy", "Memcpy HtoD", 1450, 40, thread=7, device=0, stream=7)
    trace.collective("alltoall_base", "0", 1500, 100, name=SEND_RECV)
    trace.memory(1700, -512, address=64, allocated=2048)
    return trace


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    root = tmp_path_factory.mktemp("gpu")
    every_kind().write(root / "in/kinds/any name.json")
    for rank in range(4):
        skew = 70_000 * (rank // 2)
        data_parallel(rank, skew=skew).write(root / f"in/slow/{rank}.pt.trace.json.gz")
        data_parallel(rank, group=None).write(root / f"in/groupless/{rank}.json")
        renumbered = data_parallel(rank, group=None, stream=20 + 4 * rank)
        renumbered.write(root / f"in/streams/{rank}.json")
        data_parallel(rank, name="mscclKernel_Sum_half").write(root / f"in/msccl/{rank}.json")
    host_far_ahead(False).write(root / "in/ahead/trace.json")
    host_far_ahead(True).write(root / "in/waits/trace.json")
    buffers_full().write(root / "in/full/trace.json")
    custom_ops().write(root / "in/custom/trace.json")
    warned = one_step()
    warned.members["WARNING"] = ["Exceeded max GPU buffer count (33 >= 33) - terminating tracing"]
    warned.write(root / "in/warned/trace.json")
    wordy = one_step()
    wordy.members = {"schemaVersion": 1, "config": "x" * 70_000} | wordy.members
    path = wordy.write(root / "in/wordy/trace.json")
    path.write_text(path.read_text().replace('"trace.json"', r'"C:\logs\trace.json"'))
    path = one_step().write(root / "in/quoted/trace.json")
    path.write_text(path.read_text().replace('"trace.json"', json.dumps('my "best" run.json')))
    for rank in range(2):
        pipeline_stage(rank).write(root / f"in/stages/{rank}.json")
    epoch = one_step()
    del epoch.members["baseTimeNanoseconds"]
    epoch.events = []
    epoch.kernel("sgemm", "1790000000000100.001", "0.999", op=None)
    epoch.write(root / "in/epoch/rank5.json")
    load(root / "in", root / "wh")
    return lambda job, select, table, rest="": rows(
        root / "wh", f"SELECT {select} FROM (FROM {table} WHERE job = ?) {rest}", job
    )


def test_a_trace_says_whose_it_is(jobs):
    columns = "rank, rank_source, world_size, vendor, format, framework, status"
    assert jobs("kinds", columns, "captures") == [
        (3, "rank_id", 4, "amd", "kineto", "pytorch", "loaded")
    ]
    assert jobs("epoch", "rank, vendor", "captures") == [(5, "nvidia")]


def test_times_are_exact_to_the_nanosecond(jobs):
    times = ("start_ns, duration_ns", "kernel_details", "WHERE kind = 'compute'")
    assert jobs("kinds", *times) == [(BASE_NS + 1_100_001, 300_003)]
    assert jobs("epoch", *times) == [(1_790_000_000_000_100_001, 999)]


def test_a_kernel_has_its_step_launch_op_and_shapes(jobs):
    columns = "step, launch_ns, framework_op, op_class, input_shapes, input_data_types"
    assert jobs("kinds", columns, "kernel_details", "WHERE kind = 'compute'") == [
        (7, BASE_NS + 1050 * US, "aten::mm", "matmul", "4,8;8,2", "float;float")
    ]
    assert jobs("kinds", "step, duration_ns", "steps") == [(7, 1000 * US)]


def test_a_copy_is_a_task_and_explains_idleness_but_is_no_kernel(jobs):
    assert ("MEMCPY",) in jobs("kinds", "kernel_type", "tasks")
    parts = "computing_ns, exposed_communication_ns, free_ns"
    assert jobs("kinds", parts, "step_breakdown") == [(300_003, 100 * US, 99_996)]


def test_an_all_to_all_in_a_send_kernel_is_a_collective_of_its_group(jobs):
    assert jobs("kinds", "op_type, kind, size_bytes", "communication_ops") == [
        ("all_to_all", "collective", 4096)
    ]
    assert jobs("kinds", "role, ranks_missing", "communication_groups") == [
        ("default_group", [0, 1, 2])
    ]


def test_an_allocation_is_paired_with_its_op_and_its_release(jobs):
    assert jobs("kinds", "name, size_bytes, release_ns - allocation_ns", "operator_memory") == [
        ("aten::mm", 512, 650 * US)
    ]
    assert jobs("kinds", "allocated_bytes, reserved_bytes", "memory_peaks") == [(2560, 4096)]


@pytest.mark.parametrize("job", ["slow", "groupless", "streams", "msccl"])
def test_the_slow_rank_is_named_and_the_others_wait_for_it(jobs, job):
    waits = jobs(job, "rank, count(*), avg(wait_ns)", "collective_waits", "GROUP BY 1 ORDER BY 1")
    assert waits == [(0, 6, 2000 * US), (1, 6, 2000 * US), (2, 6, 0), (3, 6, 2000 * US)]
    assert jobs(job, "rank, cost_ns", "findings", "WHERE rule = 'straggler'") == [(2, 2000 * US)]


@pytest.mark.parametrize("job", ["ahead", "waits"])
def test_a_step_lasts_as_long_as_the_device_takes_when_the_host_runs_ahead(jobs, job):
    assert jobs(job, "step_ns", "step_breakdown") == [(10_000 * US,)] * 4


def test_the_step_in_which_the_recording_of_the_gpu_stopped_is_incomplete(jobs):
    assert jobs("full", "step", "steps", "WHERE complete ORDER BY 1") == [(0,), (1,)]
    assert jobs("full", "status", "captures") == jobs("warned", "status", "captures")
    assert jobs("full", "status", "captures") == [("partial",)]


def test_a_kernel_of_a_custom_op_is_classed_by_its_own_name(jobs):
    classes = jobs("custom", "op_class", "kernel_details", "ORDER BY start_ns")
    assert classes == [("matmul",), ("other",), ("other",)]


def test_a_function_named_after_the_data_loader_is_not_taken_for_it(jobs):
    assert jobs("custom", "outcome", "checks", "WHERE rule = 'data_loader'") == [("passed",)]


def test_long_metadata_and_a_windows_path_do_not_hide_a_trace(jobs):
    assert jobs("wordy", "status, kernels", "captures") == [("loaded", 1)]


def test_a_trace_may_have_quotes_in_its_own_name(jobs):
    assert jobs("quoted", "status, kernels", "captures") == [("loaded", 1)]


def test_an_export_does_not_send_a_gpu_user_to_ascend_tools(tmp_path, warehouse):
    load(one_step().write(tmp_path / "job/trace.json"), warehouse)
    result = cli("export", "fops", "--job", "job", "-o", tmp_path / "out", "-w", warehouse)
    assert "the GPU trace has nothing for fops_totals" in result.stderr
    assert "msprof" not in result.stderr


def test_a_receive_waits_for_its_send(jobs):
    assert jobs("stages", "DISTINCT rank, kind, wait_ns", "collective_waits", "ORDER BY 1") == [
        (0, "p2p", 0),
        (1, "p2p", 3000 * US),
    ]
    assert jobs("stages", "rank, stage", "stragglers", "ORDER BY 1") == [(0, 0), (1, 1)]


def test_the_order_of_members_and_the_encoding_change_nothing(tmp_path):
    trace, path = every_kind(), tmp_path / "job/trace.json"
    load(trace.write(path), tmp_path / "plain")
    path.write_text(trace.text(events_first=True), encoding="utf-16", newline="\r\n")
    load(path, tmp_path / "edited")
    assert snapshot(tmp_path / "edited") == snapshot(tmp_path / "plain")


def test_a_cut_off_trace_is_named_and_its_neighbour_is_loaded(tmp_path, warehouse):
    whole = data_parallel(1).text().encode()
    data_parallel(0).write(tmp_path / "job/rank0.json")
    cut = {
        "rank1.json": whole[: len(whole) // 2],
        "rank2.json.gz": gzip.compress(whole)[:-200],
        "rank3.json": whole[: whole.index(b"},\n  {") + 1],
        "rank4.pt.trace.json": whole[:5],
    }
    for name, content in cut.items():
        (tmp_path / "job" / name).write_bytes(content)
    assert sorted(outcomes(load(tmp_path / "job", warehouse))) == [*["failed"] * 4, "loaded"]
    errors = [
        text for (text,) in rows(warehouse, "SELECT message FROM problems WHERE severity = 'error'")
    ]
    for name in cut:
        (error,) = (text for text in errors if f"{name}:" in text)
        assert "cut off" in error


def test_other_json_files_are_passed_over(tmp_path, warehouse):
    one_step().write(tmp_path / "job/trace.json")
    browser = {"traceEvents": [{"ph": "X", "cat": "v8", "name": "a", "ts": 1, "dur": 1}]}
    others = {"config": {"schemaVersion": 1}, "list": [1, 2], "browser": browser}
    for name, content in others.items():
        (tmp_path / f"job/{name}.json").write_text(json.dumps(content))
    assert outcomes(load(tmp_path / "job", warehouse)) == ["loaded"]
    assert rows(warehouse, "SELECT message FROM problems") == []


def test_a_trace_that_is_gzipped_in_place_stays_one_capture(tmp_path, warehouse):
    plain = one_step().write(tmp_path / "job/trace.json")
    load(plain.parent, warehouse)
    before = rows(warehouse, "SELECT capture, run, kernels FROM captures")
    one_step().write(tmp_path / "job/trace.json.gz")
    plain.unlink()
    load(plain.parent, warehouse)
    assert rows(warehouse, "SELECT capture, run, kernels FROM captures") == before
