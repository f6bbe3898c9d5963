"""What an input format must provide. A new one is a folder here and a line in `registry`."""

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias, TypeVar

from rankhouse.schemas.errors import Problem
from rankhouse.schemas.model import Table
from rankhouse.sources.io.errors import Notes
from rankhouse.sources.io.folders import Listing
from rankhouse.sources.source import Source

if TYPE_CHECKING:
    from rankhouse.sources.batches import Batches

Opened = TypeVar("Opened")
# Finds the captures of every format below the subfolder of this name.
Search: TypeAlias = Callable[[str], list[Source]]


class Match(NamedTuple):
    """What a format found in one folder."""

    sources: Collection[Source] = ()
    own_folders: Collection[str] = ()  # subfolders that need no further search
    problems: Collection[Problem] = ()  # about files that are in no capture


class Reading(ExitStack):
    """One attempt to read a capture. Files entered into it are closed when the attempt ends."""

    def __init__(self, source: Source, scratch: Path, memory_bytes: int) -> None:
        super().__init__()
        self.source = source
        self.scratch = scratch
        self.memory_bytes = memory_bytes
        self.facts = source.facts()
        self.notes = Notes(list(source.problems), incomplete=bool(source.problems))
        self.row_counts: Counter[Table] = Counter()  # of what `read` has yielded so far


class Format(Protocol[Opened]):
    """Every command imports the formats, so only `identify` and `read` may import Arrow."""

    looks_for: str  # completes "Looked, at any depth, for ..."
    main_roles: Collection[str]  # a capture fails when the last of its files of these roles does

    def enclosing_folder(self, folder: Path) -> Path:
        """Return the folder of the capture that `folder` lies in, or else `folder` itself."""

    def find(self, folder: Listing, reached_as: Path, search: Search) -> Match:
        """Recognise captures. Every ingest calls this on every folder, so it must be quick."""

    def identify(self, reading: Reading) -> Opened:
        """Fill in `reading.facts`, and return whatever `read` needs, such as the open files."""

    def read(self, opened: Opened, /) -> "Batches":
        """Yield the rows of the base tables.

        Raise SourceError for a file that cannot be trusted: the capture is then read again without
        it. Put what can be read past into `reading.notes`.
        """
