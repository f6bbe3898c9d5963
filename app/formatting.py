"""How the commands name the parts of a step, and write times, shares and other people's text."""

import re

# Names come from other people's files, and must not be able to steer the terminal.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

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


def plain(value: object) -> str:
    return _CONTROL_CHARACTERS.sub("\ufffd", str(value))
