"""Build the inputs of the benchmarks, each once."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gpu_traces import write_traces
from large_cluster import write_job
from large_files import add_strings, repeat_communication

from rankhouse.synthetic import Cluster, write_cluster, write_msprof_cluster

SHARED = Path(__file__).resolve().parents[2] / "shared"
SCALE_CLUSTER = SHARED / "tools/scale_cluster.py"


@dataclass(frozen=True)
class Loads:
    folder: Path

    def scaled(self, ranks: int, steps: int) -> Path:
        """The real two-rank capture, grown to this size."""
        if not SCALE_CLUSTER.exists():
            sys.exit(f"the benchmarks need {SCALE_CLUSTER}")
        options = ["--ranks", str(ranks), "--steps", str(steps)]
        return self._once(
            f"{ranks}x{steps}",
            lambda path: subprocess.run(
                [sys.executable, SCALE_CLUSTER, path, *options], check=True, stdout=sys.stderr
            ),
        )

    def jobs(self, count: int, ranks: int = 8, steps: int = 5) -> Path:
        """Copies of one job, named job0, job1 and so on."""

        def link_copies(path: Path) -> None:
            for number in range(count):
                job = self.scaled(ranks, steps)
                shutil.copytree(job, path / f"job{number}", copy_function=os.link)

        return self._once(f"{count}-jobs-{ranks}x{steps}", link_copies)

    def text(self) -> Path:
        cluster = Cluster(ranks=8, steps=20, layers=24)
        return self._once("text", lambda path: write_cluster(path, cluster, "text"))

    def large(self, ranks: int) -> Path:
        return self._once(f"large-{ranks}", lambda path: write_job(path, ranks))

    def gpu(self) -> Path:
        real = SHARED / "data/gpu/nccl-groups/nccl_data.json.gz"
        return self._once("gpu", lambda path: write_traces(path, real, ranks=8, repeats=7))

    def msprof(self) -> Path:
        size = {"ranks": 1, "iterations": 1000, "kernels_per_iteration": 1000}
        return self._once("msprof", lambda path: write_msprof_cluster(path, **size))

    def long_strings(self, *, are_used: bool) -> Path:
        """One rank with a string table of 578 MB. If they are used, they are its ops' shapes."""
        one_rank = self.scaled(1, 200)
        name = "used-strings" if are_used else "unused-strings"
        return self._once(name, lambda path: add_strings(one_rank, path, are_used=are_used))

    def long_communication(self) -> Path:
        """One rank of the text form, with a `communication.json` of 400 MB."""
        text = self.text()
        return self._once("long-communication", lambda path: repeat_communication(text, path))

    def _once(self, name: str, build: Callable[[Path], object]) -> Path:
        path, unfinished = self.folder / name, self.folder / f"{name}.unfinished"
        if not path.exists():
            print(f"building {path}", file=sys.stderr)
            if unfinished.exists():
                shutil.rmtree(unfinished)
            # In a child, because each process that we start inherits our peak memory figure.
            builder = multiprocessing.get_context("fork").Process(target=build, args=[unfinished])
            builder.start()
            builder.join()
            if builder.exitcode:
                sys.exit(f"could not build {path}")
            unfinished.rename(path)
            os.sync()
        return path


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
