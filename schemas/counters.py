"""The hardware counters that get a column of their own. All others go into one map."""

from rankhouse.schemas.model import Column, integer, real

_CORES = {"aic": "cube", "aiv": "vector"}
_PIPES = {
    "aic": ("mac", "scalar", "mte1", "mte2", "fixpipe"),
    "aiv": ("vec", "scalar", "mte2", "mte3", "mac", "mte1"),
}
_PIPE_WORK = {
    "mac": "multiplying matrices",
    "vec": "doing vector arithmetic",
    "scalar": "doing scalar work",
    "mte1": "moving data from L1 to L0",
    "mte2": "loading from memory",
    "mte3": "storing to memory",
    "fixpipe": "writing results out",
}


def _counters_of(prefix: str) -> list[Column]:
    core = f"the {_CORES[prefix]} cores"
    columns = [
        integer(f"{prefix}_total_time_ns", f"Time on {core}."),
        integer(f"{prefix}_total_cycles", f"Cycles on {core}, summed over the blocks."),
    ]
    for pipe in _PIPES[prefix]:
        work = _PIPE_WORK[pipe]
        columns += [
            integer(f"{prefix}_{pipe}_time_ns", f"Time that {core} spent {work}."),
            real(f"{prefix}_{pipe}_ratio", f"Share of their time that {core} spent {work}."),
        ]
    return [*columns, real(f"{prefix}_icache_miss_rate", f"Instruction cache misses on {core}.")]


COMMON_COUNTERS = (
    *_counters_of("aic"),
    *_counters_of("aiv"),
    integer("aic_cube_fops", "Operations on the cube units. Needs ArithmeticUtilization."),
    integer("aiv_vector_fops", "Operations on the vector units. Needs ArithmeticUtilization."),
    real("cube_utilization", "Share of all cube cycles that were used, 0 to 1. Only in CSVs."),
)
OTHER_COUNTERS = Column(
    "other_counters",
    "MAP(VARCHAR, DOUBLE)",
    "Every other counter by name; those ending _ns are times. Example: "
    "other_counters['aic_mac_fp16_ratio'].",
)
COUNTERS = (*COMMON_COUNTERS, OTHER_COUNTERS)
