"""The simulated chip, an Ascend 910B, and the constants of its profiler."""

CHIP = "Ascend910B"
CUBE_CORES = 20
VECTOR_CORES = 40
VECTOR_TASK_TYPES = ("AI_VECTOR_CORE", "MIX_AIV")
AIV_BLOCKS = 16  # vector cores that a collective takes
FREQUENCY_MHZ = 1650
PEAK_FLOPS_PER_NS = CUBE_CORES * FREQUENCY_MHZ * 8192 / 1000

# A byte per nanosecond is a GB/s.
MEMORY_BYTES_PER_NS = 1200
LINK_BYTES_PER_NS = {"ON_CHIP": 600, "HCCS": 19, "HCCS_SW": 19, "ROCE": 22}

TASK_ID_LIMIT = 65536
MODEL_ID = 1
NO_ID = 4294967295
MISSING = "N/A"
