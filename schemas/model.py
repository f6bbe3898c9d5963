"""What a table declaration is made of. Free of heavy imports: planning an ingest loads it."""

from dataclasses import dataclass
from enum import Enum


class Stage(Enum):
    """Where a table's rows come from."""

    BASE = "read from the profiler's files"
    CAPTURE = "computed per capture"
    JOB = "computed per job"
    VIEW = "computed when queried"


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # as DuckDB spells it
    doc: str
    formula: str | None = None  # SQL over the stored columns; such a column is not stored


def text(name: str, doc: str) -> Column:
    return Column(name, "VARCHAR", doc)


def integer(name: str, doc: str) -> Column:
    return Column(name, "BIGINT", doc)


def integers(name: str, doc: str) -> Column:
    return Column(name, "BIGINT[]", doc)


def real(name: str, doc: str) -> Column:
    return Column(name, "DOUBLE", doc)


def flag(name: str, doc: str) -> Column:
    return Column(name, "BOOLEAN", doc)


@dataclass(frozen=True, eq=False)
class Table:
    """A table of the warehouse. A name that starts with `_` is internal and not in the catalog."""

    name: str
    stage: Stage
    doc: str
    key: tuple[str, ...]  # identifies and orders the rows of one capture, or else of one job
    columns: tuple[Column, ...]

    @property
    def is_public(self) -> bool:
        return not self.name.startswith("_")

    @property
    def stored_columns(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.formula is None)

    @property
    def column_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)
