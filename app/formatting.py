"""How the report and the comparison name the parts of a step, and write times and shares."""

STEP_PARTS = {
    "preparing_ns": "preparing",
    "computing_ns": "computing",
    "exposed_communication_ns": "exposed communication",
    "free_ns": "free",
    "tail_ns": "tail",
}


def duration(ns: float, sign: str = "") -> str:
    """Write a time in the unit that suits it. A `sign` of "+" marks it as a change."""
    if abs(ns) >= 1e10:
        return f"{ns / 1e9:{sign},.1f} s"
    if abs(ns) >= 1e6:
        return f"{ns / 1e6:{sign},.1f} ms"
    return f"{ns / 1e3:{sign}z.1f} µs" if ns else "0"


def percent(share: float, sign: str = "") -> str:
    return f"{share:{sign}z.{2 if 0 < abs(share) < 0.001 else 1}%}"


def size(size_bytes: float) -> str:
    unit, name = (2**30, "GiB") if abs(size_bytes) >= 2**30 else (2**20, "MiB")
    return f"{size_bytes / unit:,.1f} {name}"
