"""The limits of a container, read from trees laid out as the kernel lays them out."""

import os

import pytest

from rankhouse.flows.executors import choice
from rankhouse.flows.executors.capacity import usable_cores, usable_memory_bytes

MB = 10**6
V2 = "1 0 0:1 / {}/v2 rw shared:4 - cgroup2 cgroup2 rw"
V1 = (
    "1 0 0:1 {top} {{0}}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
    "2 0 0:2 {top} {{0}}/memory rw - cgroup cgroup rw,memory\n"
    "3 0 0:3 / {{0}}/unified rw - cgroup2 cgroup2 rw"
)
V1_GROUPS = "3:cpuset:/other\n2:memory:/pod/app\n1:cpu,cpuacct:/pod/app\n0::/"
LAYOUTS = {
    "v2 in a container": (
        "0::/",
        V2,
        {"v2/cpu.max": "250000 100000", "v2/memory.max": 300 * MB, "v2/memory.high": "max"},
    ),
    "v2 with the limits on parents": (
        "0::/slice/pod/app",
        V2,
        {
            "v2/slice/cpu.max": "300000 100000",
            "v2/slice/pod/memory.high": 300 * MB,
            "v2/slice/pod/app/cpu.max": "max 100000",
            "v2/slice/pod/app/memory.max": 900 * MB,
            "v2/slice/neighbour/memory.max": MB,
        },
    ),
    "v1 with the limits on a parent": (
        V1_GROUPS,
        V1.format(top="/"),
        {
            "cpu/pod/cpu.cfs_quota_us": 150000,
            "cpu/pod/cpu.cfs_period_us": 50000,
            "cpu/pod/app/cpu.cfs_quota_us": -1,
            "cpu/pod/app/cpu.cfs_period_us": 100000,
            "memory/pod/memory.limit_in_bytes": 300 * MB,
            "memory/pod/app/memory.limit_in_bytes": 2**63 - 4096,
        },
    ),
    "v1 in a container that sees no parent": (
        V1_GROUPS,
        V1.format(top="/pod/app"),
        {
            "cpu/cpu.cfs_quota_us": 300000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.stat": f"cache 0\nhierarchical_memory_limit {300 * MB}",
        },
    ),
}


@pytest.fixture(autouse=True)
def _sixty_four_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tightest_limit_counts(tmp_path, layout):
    groups, mounts, files = LAYOUTS[layout]
    folder = tmp_path / "with space"
    mountinfo = mounts.format(str(folder).replace(" ", r"\040"))
    for name, text in (files | {"cgroup": groups, "mountinfo": mountinfo}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    assert (usable_cores(folder), usable_memory_bytes(folder)) == (3, 300 * MB)


def test_without_cgroups_the_whole_machine_is_usable(tmp_path):
    assert usable_cores(tmp_path) == 64
    assert usable_memory_bytes(tmp_path) >= usable_memory_bytes() > 300 * MB


@pytest.mark.parametrize(("cores", "memory", "workers"), [(3, 99, 3), (8, 5, 2), (8, 1, 1)])
def test_the_default_workers_fit_both_limits(monkeypatch, cores, memory, workers):
    monkeypatch.setattr(choice, "usable_cores", lambda: cores)
    monkeypatch.setattr(choice, "usable_memory_bytes", lambda: memory)
    assert choice.default_workers(memory_bytes=2) == workers
