"""The inputs of ../shared/reference/cases.md, each a `case` and most with a `control`."""

import subprocess
import sys

from support import SHARED, rows

VERDICT = (
    "SELECT * EXCLUDE (job) FROM runs",
    "SELECT * EXCLUDE (job, name) FROM collectives",
    "SELECT * EXCLUDE (job, capture, name) FROM collective_waits",
    "SELECT * EXCLUDE (job) FROM communication_statistics",
    "SELECT * EXCLUDE (job, capture) FROM links",
    "SELECT rank, rule, cost_ns FROM (FROM findings WHERE priority = 'high')",
)


def run_tool(tool, *arguments):
    command = [sys.executable, "-B", SHARED / "tools" / tool, *arguments]
    subprocess.run(command, check=True, capture_output=True)


def verdict(warehouse, job):
    """Give what a case must share with its control."""
    return [rows(warehouse, f"{select} WHERE job = ? ORDER BY ALL", job) for select in VERDICT]
