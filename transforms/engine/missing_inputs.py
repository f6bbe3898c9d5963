"""Tell the user how to record what a rule lacks."""

from collections.abc import Iterable

_LEVEL_1 = "profiler_level=Level1"
_PIPES = f"{_LEVEL_1} with aic_metrics=PipeUtilization"
_HOST = "ProfilerActivity.CPU, and the database or trace_view.json"
_MEMORY = "profile_memory=True"
_SHAPES = f"{_LEVEL_1}, or on a GPU record_shapes=True"
_KERNELS = "the device among the profiler's activities"
_STEPS = "a complete step: a schedule with prof.step(), or --step-marker"
_OPS = "communication ops, which this job does not show"

_OPTIONS = {
    "api_statistics": f"{_LEVEL_1}, or ProfilerActivity.CPU with the database",
    "collective_waits": _OPS,
    "communication_bandwidth": f"{_LEVEL_1}, in a job that communicates",
    "communication_by_role": _OPS,
    "communication_ops.retry": "export_type=Db, in a job that communicates",
    "communication_pieces.size_bytes": f"{_LEVEL_1}, communication, and the database or a trace",
    "data_queue_summary.data_process": "MindSpore's data_process=True",
    "environment": "profiler_metadata.json, as torch_npu's profiler writes it",
    "fops_totals": f"{_LEVEL_1} with aic_metrics=ArithmeticUtilization",
    "framework_calls": _HOST,
    "frequencies": "the database or trace_view.json",
    "garbage_collections": "gc_detect_threshold, and a collection that exceeds it",
    "hardware.cube_cores": _LEVEL_1,
    "hardware.memory_bytes": f"a known model of device, which on an NPU takes {_LEVEL_1}",
    "hardware.mhz": "the database or trace_view.json",
    "hardware.peak_tflops": "a known model of device, or --peak-tflops",
    "host_calls": _HOST,
    "kernel_details": _KERNELS,
    "kernel_details.aic_mac_ratio": _PIPES,
    "kernel_details.aic_mte2_ratio": _PIPES,
    "kernel_details.aiv_vec_ratio": _PIPES,
    "kernel_details.block_dim": _LEVEL_1,
    "kernel_details.flops": _SHAPES,
    "kernel_details.input_shapes": _SHAPES,
    "kernel_details.module": "with_stack=True",
    "kernel_details.op_state": _LEVEL_1,
    "kernel_details.source_line": "with_stack=True",
    "link_health": f"{_LEVEL_1}, and transfers of 1 MB or more",
    "memory_peaks.allocated_bytes": _MEMORY,
    "memory_records.allocated_bytes": _MEMORY,
    "op_statistics": _KERNELS,
    "op_statistics.task_type": _LEVEL_1,
    "operator_memory": _MEMORY,
    "replays": _STEPS,
    "runs.step_ns": _STEPS,
    "step_breakdown": _KERNELS,
    "steps": "steps: a schedule with prof.step(), or --step-marker",
    "stragglers": _KERNELS,
}


def how_to_record(needs: Iterable[str]) -> str:
    """Take `table` or `table.column`. What only a user's own rule needs keeps that name."""
    wanted = dict.fromkeys(_OPTIONS.get(need, f"data in {need}") for need in needs)
    return "needs " + "; and ".join(wanted)
