"""Run msprof-analyze and HolisticTraceAnalysis, each from an environment of its own."""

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
HTA_PACKAGE = "HolisticTraceAnalysis==0.5.0"
HTA_NEEDS = ("pandas<3", "networkx", "plotly", "pyyaml", "psutil", "pydot")  # without Jupyter
HTA_SCRIPT = """
import sys
from hta.trace_analysis import TraceAnalysis

job = TraceAnalysis(trace_dir=sys.argv[1])
assert len(job.get_temporal_breakdown(visualize=False)) == int(sys.argv[2])
job.get_comm_comp_overlap(visualize=False)
job.get_gpu_kernel_breakdown(visualize=False)
"""


def run_hta(load: Path, work: Path) -> Usage:
    python = work / "hta/bin/python"
    if not any(work.glob("hta/lib/*/site-packages/hta")):
        _install(work / "hta", *HTA_NEEDS)
        _install(work / "hta", "--no-deps", HTA_PACKAGE)
    return measure([python, "-c", HTA_SCRIPT, load, len(list(load.iterdir()))])


def _install(environment: Path, *packages: str) -> None:
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pip = [environment / "bin/python", "-m", "pip", "install", "--quiet", "--compile", *packages]
    subprocess.run(pip, check=True, env=os.environ | {"PIP_CONSTRAINT": ""})


def run_peer(load: Path, work: Path) -> Usage:
    command = work / "peer/bin/msprof-analyze"
    if not command.exists():
        _install(work / "peer", PACKAGE)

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
