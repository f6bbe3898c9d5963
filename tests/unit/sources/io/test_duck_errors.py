"""An error in the middle of a stream of Arrow rows keeps its meaning."""

import errno

import duckdb
import pytest

from rankhouse.sources.io.duck import connect_bounded, true_errors


def test_a_lack_of_memory_that_arrow_passes_on_is_told_as_that(tmp_path):
    with connect_bounded(tmp_path, 10**7) as db, pytest.raises(duckdb.Error) as first:
        db.execute("SELECT list(n) FROM range(50_000_000) t(n)").fetchall()
    with pytest.raises(duckdb.OutOfMemoryException), true_errors():
        raise OSError(str(first.value))  # as a reader of Arrow batches does


def test_a_full_disk_is_told_as_that(tmp_path):
    with connect_bounded(tmp_path, 10**8) as db, pytest.raises(OSError) as raised, true_errors():
        db.sql("COPY (FROM range(100_000)) TO '/dev/full' (FORMAT csv, USE_TMP_FILE false)")
    assert raised.value.errno == errno.ENOSPC
