"""How many cores and how much memory this process may use, in a container or outside one.

Dask has functions for this, but it is optional, and it overlooks the limits of parent cgroups.
"""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

_THIS_PROCESS = Path("/proc/self")
_NO_LIMIT = ("max", "-1")  # as cgroup v2 and v1 write it


def usable_cores(process: Path = _THIS_PROCESS) -> int:
    """Return the number of cores. A quota of one and a half counts as two."""
    affinity = getattr(os, "sched_getaffinity", None)
    limits = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    for group in _cgroups(process, "cpu"):
        words = _words(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if words and words[0] not in _NO_LIMIT:
            quota, period = map(int, words)
            limits.append(math.ceil(quota / period))
    return min(limits)


def usable_memory_bytes(process: Path = _THIS_PROCESS) -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _cgroups(process, "memory"):
        words = _words(group, "memory.max", "memory.high", "memory.limit_in_bytes")
        limits += [int(word) for word in words if word not in _NO_LIMIT]
        # In v1 this also covers the parents that a container cannot see.
        statistics = _words(group, "memory.stat")
        if "hierarchical_memory_limit" in statistics:
            limits.append(int(statistics[statistics.index("hierarchical_memory_limit") + 1]))
    return min(limits)


def _cgroups(process: Path, controller: str) -> Iterator[Path]:
    """Yield the folders of the process's cgroup and of its parents, in v1 and in v2."""
    own_groups = {}  # by the type of filesystem that shows them
    for line in _text(process / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own_groups["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in _text(process / "mountinfo").splitlines():
        mount, _, filesystem = line.partition(" - ")
        kind, *_, options = filesystem.split(" ")
        if kind not in own_groups or (kind == "cgroup" and controller not in options.split(",")):
            continue
        # A container may have only a part of the tree mounted, from `top` down.
        top, folder = map(_mount_path, mount.split(" ")[3:5])
        if own_groups[kind].is_relative_to(top):
            below = own_groups[kind].relative_to(top)
            yield from (folder / each for each in (below, *below.parents))


def _mount_path(field: str) -> Path:
    """Read a path from mountinfo, which writes spaces and backslashes in octal."""
    return Path(re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), field))


def _words(group: Path, *names: str) -> list[str]:
    return [word for name in names for word in _text(group / name).split()]


def _text(path: Path) -> str:
    """Return a file's text, which is empty if this system has no such file for us to read."""
    return os.fsdecode(path.read_bytes()) if os.access(path, os.R_OK) else ""
