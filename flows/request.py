"""What an ingest is asked to do."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from rankhouse.schemas.errors import RankhouseError
from rankhouse.transforms.rule import read_rules_folder
from rankhouse.transforms.settings import Settings
from rankhouse.warehouse.state import warehouse_folder

PathName: TypeAlias = str | os.PathLike[str]

DEFAULT_MEMORY = "2GB"
FRAMEWORKS = ("pytorch", "mindspore")
_LEAST_MEMORY = 256 * 10**6
_MOST_DEFAULT_WORKERS = 16
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])(I?)B?|B)?")
_DURATION = re.compile(r"(\d+(?:\.\d+)?)\s*([smhd]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


class UsageError(RankhouseError):
    """An option has a value that makes no sense."""


def parse_memory(size: str | int) -> int:
    parts = _SIZE.fullmatch(str(size).strip().upper())
    if not parts:
        raise UsageError(f"expected a size such as 2GB or 512MiB, found {size!r}")
    unit = (1024 if parts[3] else 1000) ** ("KMGT".index(parts[2]) + 1) if parts[2] else 1
    if float(parts[1]) * unit < _LEAST_MEMORY:
        raise UsageError(f"a worker needs at least 256MB of memory, not {size}")
    return int(float(parts[1]) * unit)


def parse_duration(duration: str | float) -> float:
    parts = _DURATION.fullmatch(str(duration).strip().lower())
    if not parts:
        raise UsageError(f"expected a duration such as 30s, 15m or 2h, found {duration!r}")
    return float(parts[1]) * _SECONDS[parts[2]]


@dataclass(frozen=True)
class Resources:
    workers: int | None = None
    memory_bytes: int = parse_memory(DEFAULT_MEMORY)  # of each worker

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise UsageError(f"--workers must be at least 1, not {self.workers}")

    @property
    def worker_count(self) -> int:
        """By default one per core, as far as the machine's memory allows."""
        if self.workers:
            return self.workers
        usable = getattr(os, "sched_getaffinity", None)
        cores = len(usable(0)) if usable else os.cpu_count() or 1
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return max(1, min(cores, memory // self.memory_bytes, _MOST_DEFAULT_WORKERS))


@dataclass(frozen=True)
class SettingChanges:
    """None keeps what the warehouse remembers; an empty folder name or a peak of 0 forgets it."""

    rules: str | None = None
    peak_tflops: float | None = None
    queue_warning_share: float | None = None
    queue_channel_share: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= (self.peak_tflops or 0) < 1e9:
            raise UsageError(f"--peak-tflops must be a positive number, not {self.peak_tflops}")
        for share in (self.queue_warning_share, self.queue_channel_share):
            if not 0 <= (share or 0) <= 1:
                raise UsageError(f"a share of the batches lies from 0 to 1, not {share}")

    def applied_to(self, settings: Settings) -> Settings:
        if self.rules is not None:
            folder = str(Path(self.rules).expanduser().resolve()) if self.rules else None
            settings = replace(settings, rules_folder=folder, own_rules={})
        # A remembered folder is read again, so that edits count; if it is gone, its text serves.
        if settings.rules_folder and (self.rules or os.path.isdir(settings.rules_folder)):
            settings = replace(settings, own_rules=read_rules_folder(Path(settings.rules_folder)))
        if self.peak_tflops is not None:
            settings = replace(settings, peak_tflops=self.peak_tflops or None)
        if self.queue_warning_share is not None:
            settings = replace(settings, queue_warning_share=self.queue_warning_share)
        if self.queue_channel_share is not None:
            settings = replace(settings, queue_channel_share=self.queue_channel_share)
        return settings


@dataclass(frozen=True)
class Request:
    paths: tuple[Path, ...]
    warehouse: Path
    job: str | None = None
    job_depth: int | None = None
    framework: str | None = None
    cann_version: str | None = None
    # Set on a schedule: captures wait until they are this old, and an empty folder is no error.
    settle_seconds: float | None = None
    resources: Resources = field(default_factory=Resources)
    changes: SettingChanges = field(default_factory=SettingChanges)

    def __post_init__(self) -> None:
        if not self.paths:
            raise UsageError("name at least one folder or archive to ingest")
        if self.job is not None and (self.job_depth is not None or not self.job.strip()):
            raise UsageError("--job needs a name, and cannot be combined with --job-depth")
        if (self.job_depth or 0) < 0:
            raise UsageError(f"--job-depth must be 0 or more, not {self.job_depth}")
        if self.framework not in (None, *FRAMEWORKS):
            raise UsageError(f"--framework is pytorch or mindspore, not {self.framework!r}")

    @classmethod
    def of(
        cls,
        paths: PathName | Iterable[PathName],
        warehouse: PathName | None = None,
        *,
        workers: int | None = None,
        memory: str | int = DEFAULT_MEMORY,
        rules: PathName | None = None,
        peak_tflops: float | None = None,
        queue_warning_share: float | None = None,
        queue_channel_share: float | None = None,
        settle: str | float | None = None,
        **naming: Any,
    ) -> "Request":
        """Build a request from options as people give them; `naming` has the other fields."""
        several = [paths] if isinstance(paths, str | os.PathLike) else paths
        return cls(
            tuple(map(Path, several)),
            warehouse_folder(warehouse),
            settle_seconds=None if settle is None else parse_duration(settle),
            resources=Resources(workers, parse_memory(memory)),
            changes=SettingChanges(
                None if rules is None else os.fspath(rules),
                peak_tflops,
                queue_warning_share,
                queue_channel_share,
            ),
            **naming,
        )

    @property
    def is_scheduled(self) -> bool:
        return self.settle_seconds is not None

    @property
    def names_jobs(self) -> bool:
        return self.job is not None or self.job_depth is not None

    @property
    def hints(self) -> dict[str, str]:
        given = {"framework": self.framework, "cann_version": self.cann_version}
        return {name: value for name, value in given.items() if value}
