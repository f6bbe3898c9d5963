"""What the tests of the text readers share."""

from collections import defaultdict

import pyarrow as pa
import pytest

from rankhouse.sources.io.errors import Notes
from support import SHARED

DATA = SHARED / "data"
needs_samples = pytest.mark.usefixtures("shared")


def rows_by_table(batches):
    tables = defaultdict(list)
    for batch in batches:
        assert set(batch.columns) <= set(batch.table.column_names)
        tables[batch.table.name] += pa.table(dict(batch.columns)).to_pylist()
    return dict(tables)


def read(reader, source, **options):
    notes = Notes()
    return rows_by_table(reader(source, notes, **options)), notes


def messages(notes):
    return "\n".join(problem.message for problem in notes.problems)
