"""What a table's declaration is made of. Every command imports this, so it imports no library."""

from dataclasses import dataclass
from enum import Enum
from functools import partial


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
    default: str | None = None  # SQL for its value in files written before the column existed


def _typed(type_name: str, name: str, doc: str) -> Column:
    return Column(name, type_name, doc)


text, flag = partial(_typed, "VARCHAR"), partial(_typed, "BOOLEAN")
integer, integers = partial(_typed, "BIGINT"), partial(_typed, "BIGINT[]")
real = partial(_typed, "DOUBLE")

JOB = text("job", "Name of the job: a set of captures, by default those in one folder.")
RANK = integer("rank", "Global rank. A capture with no rank id takes its device id.")
CAPTURE = text("capture", "Id of the capture: one profiling window of one rank on one device.")
RUN = integer("run", "The job's captures that were taken together. A run keeps its number.")


class Grain(Enum):
    """What each row of a table belongs to. The value is the columns that the table starts with."""

    CAPTURE = (JOB, RANK, CAPTURE)
    RUN = (JOB, RUN)
    JOB = (JOB,)
    WAREHOUSE = ()


class Table:
    """A table of the warehouse. One whose name starts with `_` is private: not in the catalog.

    Within one capture, run or job, as its grain says, `key` identifies and orders the rows.
    """

    def __init__(
        self, stage: Stage, grain: Grain, name: str, doc: str, key: tuple[str, ...], *own: Column
    ) -> None:
        self.stage, self.grain, self.name, self.doc, self.key = stage, grain, name, doc, key
        self.is_public = not name.startswith("_")
        self.columns: tuple[Column, ...] = (*grain.value, *own)
        self.column_names = tuple(column.name for column in self.columns)
        self.stored_columns = tuple(column for column in self.columns if column.formula is None)
        # A capture's files are written before its run is known, so the catalog adds that column.
        self.gains_run = CAPTURE in self.columns and RUN not in self.columns
        self.catalog_columns = (*self.columns, RUN) if self.gains_run else self.columns

    def with_stored_run(self) -> "Table":
        """Return the table as a pack stores it: with `run`, and the catalog's other columns."""
        own = self.catalog_columns[len(self.grain.value) :]
        return Table(self.stage, self.grain, self.name, self.doc, self.key, *own)
