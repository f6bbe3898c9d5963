"""Run msprof-analyze, from an environment of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from measure import Usage, measure

PACKAGE = "msprof-analyze==26.2.0"
MODES = (
    "export_summary",
    "all",
    "compute_op_sum",
    "cann_api_sum",
    "hccl_sum",
    "cluster_time_summary",
    "slow_rank",
)


def run_peer(load: Path, work: Path) -> Usage:
    command = work / "peer/bin/msprof-analyze"
    if not command.exists():
        subprocess.run([sys.executable, "-m", "venv", work / "peer"], check=True)
        pip = [work / "peer/bin/python", "-m", "pip", "install", "--quiet", "--compile", PACKAGE]
        subprocess.run(pip, check=True, env=os.environ | {"PIP_CONSTRAINT": ""})

    # It writes into its input, and skips the files that it finds there.
    scratch = work / "peer-run"
    if scratch.exists():
        shutil.rmtree(scratch)
    shutil.copytree(load, scratch / "load")
    os.sync()
    options = ["cluster", "-d", scratch / "load", "-o", scratch / "out", "--force", "-m"]
    usage = sum((measure([command, *options, mode]) for mode in MODES), Usage(0, 0, 0))
    # It exits with 0 even when it has done nothing.
    if len(list(scratch.glob("load/*/*/kernel_details.csv"))) != len(list(load.iterdir())):
        sys.exit(f"the peer did not export every rank; see {scratch}")
    shutil.rmtree(scratch)
    return usage
