"""The options of an ingest, declared once. The command, the API and the flow are built from it."""

import os
import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from rankhouse.schemas.errors import RankhouseError
from rankhouse.schemas.facts import FRAMEWORKS
from rankhouse.transforms.engine.rule import read_rules_folder
from rankhouse.transforms.engine.settings import Settings
from rankhouse.warehouse.layout import warehouse_folder
from rankhouse.warehouse.writer import LOCK_WAIT_SECONDS

PathName: TypeAlias = str | os.PathLike[str]

_LEAST_MEMORY = 256 * 10**6
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])(I?)B?|B)?")
_DURATION = re.compile(r"(\d+(?:\.\d+)?)\s*([smhd]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LOADING = ("ingest", "serve")
_COMPUTING = (*_LOADING, "rebuild")


class UsageError(RankhouseError):
    """An option has a value that makes no sense."""


def _flag(commands: tuple[str, ...], metavar: str | None, help: str, **argparse: Any) -> Any:
    """Declare an option: the commands that have it as a flag, and how argparse reads it."""
    described = {"commands": commands, "help": help, "argparse": {"metavar": metavar, **argparse}}
    return field(default=argparse.get("default"), metadata=described)


@dataclass(frozen=True)
class Mode:
    """How an ingest treats unfinished input. The defaults suit one that a person starts."""

    lock_wait_seconds: float = LOCK_WAIT_SECONDS
    settle_seconds: float = 0.0  # a capture that changed more recently is left for later
    needs_captures: bool = True  # a folder without any is an error
    fails_changing_captures: bool = True  # otherwise one that changes while it is read waits
    rechecks_unchanged: bool = True  # tries failed captures again, and renames archives' jobs
    rereads_broken: bool = False  # reads a capture with errors again, even if it is unchanged


@dataclass
class IngestOptions:
    """Creating this checks the options, and makes their paths absolute."""

    paths: PathName | Iterable[PathName] = field(
        metadata={"help": "folders to search, or archives"}
    )
    warehouse: PathName | None = field(default=None, metadata={"help": "the warehouse's folder"})
    _: KW_ONLY
    job: str | None = _flag(_LOADING, "NAME", "make everything one job of this name")
    job_depth: int | None = _flag(
        _LOADING,
        "N",
        "name jobs by the first N folders below PATH, for trees such as job/node3/rank",
        type=int,
    )
    framework: str | None = _flag(
        _LOADING, None, "for captures that do not say", choices=FRAMEWORKS
    )
    cann_version: str | None = _flag(_LOADING, "VERSION", "for captures that do not say")
    workers: int | None = _flag(
        _COMPUTING,
        "N",
        "worker processes (default: one a core, up to 16, within the CPU and memory limits)",
        type=int,
    )
    memory: str | int = _flag(
        _COMPUTING, "SIZE", "memory for each worker (default: 2GB)", default="2GB"
    )
    rules: PathName | None = _flag(  # noqa: RUF009 (it returns a dataclass field)
        _COMPUTING,
        "DIR",
        'a folder of your own advisor rules; the warehouse remembers it, and "" forgets it',
    )
    peak_tflops: float | None = _flag(
        _COMPUTING,
        "N",
        "FP16 peak of one device, for MFU; remembered, and 0 goes back to what each capture shows",
        type=float,
    )
    queue_warning_share: float | None = _flag(
        _COMPUTING,
        "SHARE",
        "share of empty batches above which data processing is blamed; remembered (at first 0.7)",
        type=float,
    )
    queue_channel_share: float | None = _flag(
        _COMPUTING,
        "SHARE",
        "share of empty batches below which the channel is blamed; remembered (at first 0.95)",
        type=float,
    )
    settle: str | float | None = _flag(
        ("serve",),
        "DURATION",
        "behave as scheduled: load a capture only once it has not changed for this long, "
        "accept an empty folder, and read a broken capture again only when it changes",
    )
    dask: str | None = _flag(
        _LOADING,
        "ADDRESS",
        "do the work on the Dask cluster of this scheduler, over a shared filesystem",
    )
    step_marker: str | None = _flag(
        _COMPUTING,
        "NAME",
        "the range, op or kernel that occurs once in each step, for captures without step marks; "
        'remembered, and "" forgets it',
    )
    prefect: bool | None = _flag(
        ("ingest",),
        None,
        "run as a Prefect flow even with no API configured, on a temporary server",
        action="store_const",
        const=True,
    )

    def __post_init__(self) -> None:
        several = [self.paths] if isinstance(self.paths, str | os.PathLike) else self.paths
        self.roots = [Path(path).expanduser().absolute() for path in several]
        self.root = warehouse_folder(self.warehouse)
        self.paths, self.warehouse = list(map(str, self.roots)), str(self.root)
        self.rules = self.rules and str(Path(self.rules).expanduser().resolve())
        self.memory_bytes = _parse_memory(self.memory)
        self.names_jobs = self.job is not None or self.job_depth is not None
        self.mode = Mode()
        if self.settle is not None:
            self.mode = Mode(
                lock_wait_seconds=3600,
                settle_seconds=parse_duration(self.settle),
                needs_captures=False,
                fails_changing_captures=False,
                rechecks_unchanged=False,
            )
        self._check()

    def _check(self) -> None:
        if self.job is not None and (self.job_depth is not None or not self.job.strip()):
            raise UsageError("--job needs a name, and cannot be combined with --job-depth")
        if (self.job_depth or 0) < 0:
            raise UsageError(f"--job-depth must be 0 or more, not {self.job_depth}")
        if self.framework not in (None, *FRAMEWORKS):
            raise UsageError(f"--framework is pytorch or mindspore, not {self.framework!r}")
        if self.workers is not None and self.workers < 1:
            raise UsageError(f"--workers must be at least 1, not {self.workers}")
        if not 0 <= (self.peak_tflops or 0) < 1e9:
            raise UsageError(f"--peak-tflops must be a positive number, not {self.peak_tflops}")
        for share in (self.queue_warning_share, self.queue_channel_share):
            if not 0 <= (share or 0) <= 1:
                raise UsageError(f"a share of the batches lies from 0 to 1, not {share}")

    @property
    def hints(self) -> dict[str, str]:
        """The facts that the user gave, for captures that do not state them."""
        given = {"framework": self.framework, "cann_version": self.cann_version}
        return {name: value for name, value in given.items() if value}

    def applied_to(self, remembered: Settings) -> Settings:
        """Return the warehouse's settings with the changes that these options ask for."""
        given = {name: getattr(self, name) for name in remembered.variables()}
        settings = replace(
            remembered, **{n: value for n, value in given.items() if value is not None}
        )
        settings = replace(settings, peak_tflops=settings.peak_tflops or None)
        settings = replace(settings, step_marker=(settings.step_marker or "").strip() or None)
        if self.rules is not None:
            settings = replace(settings, rules_folder=str(self.rules) or None, own_rules={})
        # A remembered folder is read again, so that edits count. If it is gone, its text is kept.
        if settings.rules_folder and (self.rules or os.path.isdir(settings.rules_folder)):
            settings = replace(settings, own_rules=read_rules_folder(Path(settings.rules_folder)))
        return settings


def _parse_memory(size: str | int) -> int:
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
