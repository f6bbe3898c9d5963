"""What the tests of the text readers share."""

from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pytest

from rankhouse.sources.errors import Notes

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
needs_samples = pytest.mark.skipif(not DATA.is_dir(), reason=f"no real captures at {DATA}")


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
