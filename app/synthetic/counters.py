"""Hardware counters that agree with a kernel's duration and with the work it does."""

from .cluster import CounterGroup
from .hardware import CUBE_CORES, FREQUENCY_MHZ, PEAK_FLOPS_PER_NS, VECTOR_CORES, VECTOR_TASK_TYPES
from .workload import Operator

# The rest of a kernel's duration goes to scheduling it.
_ON_CORE_SHARE = 0.98

_CUBE_PIPES = {"scalar": 0.37, "mte1": 0.62, "mte2": 0.86, "fixpipe": 0.21}
_VECTOR_PIPES = {"vec": 0.42, "mac": 0.0, "scalar": 0.12, "mte1": 0.0, "mte2": 0.88, "mte3": 0.35}


def kernel_counters(
    operator: Operator, duration_ns: int, group: CounterGroup | None
) -> dict[str, float]:
    """Return the counters in the vendor's column order. An unused core type reports zeros."""
    if group is None:
        return {}
    on_core_ns = max(1, round(duration_ns * _ON_CORE_SHARE))
    cube_ns = 0 if operator.task_type in VECTOR_TASK_TYPES else on_core_ns
    vector_ns = 0 if operator.task_type == "AI_CORE" else on_core_ns
    mac_ratio = min(1.0, round(operator.flops / PEAK_FLOPS_PER_NS / on_core_ns, 3))

    if group == "PipeUtilization":
        cube = _pipes("aic", cube_ns, {"mac": mac_ratio, **_CUBE_PIPES})
        vector = _pipes("aiv", vector_ns, _VECTOR_PIPES)
    else:
        cube = {
            "aic_mac_fp16_ratio": mac_ratio,
            "aic_mac_int8_ratio": 0.0,
            "aic_cube_fops": operator.flops,
        }
        vector = {
            "aiv_vec_fp32_ratio": _VECTOR_PIPES["vec"] if vector_ns else 0.0,
            "aiv_vec_fp16_ratio": 0.0,
            "aiv_vec_int32_ratio": 0.0,
            "aiv_vec_misc_ratio": 0.0,
            "aiv_vector_fops": operator.inputs[0].elements if vector_ns else 0,
        }
    cube = _totals("aic", cube_ns, CUBE_CORES) | cube
    return cube | _totals("aiv", vector_ns, VECTOR_CORES) | vector


def _totals(core: str, time_ns: int, cores: int) -> dict[str, float]:
    cycles = time_ns * cores * FREQUENCY_MHZ // 1000
    return {f"{core}_total_time": time_ns, f"{core}_total_cycles": cycles}


def _pipes(core: str, time_ns: int, ratios: dict[str, float]) -> dict[str, float]:
    counters: dict[str, float] = {}
    for pipe, ratio in ratios.items():
        counters[f"{core}_{pipe}_time"] = round(time_ns * ratio)
        counters[f"{core}_{pipe}_ratio"] = ratio if time_ns else 0.0
    counters[f"{core}_icache_miss_rate"] = 0.002 if time_ns else 0.0
    return counters
