"""A warehouse that release 7f628e0 wrote stays whole, although its sources are gone."""

import json
import tarfile

import pytest
from support import cli, files_in, load, rows
from support.released_warehouse import ARCHIVE, content

from rankhouse.flows.executors.protocol import WorkError
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline import maintenance

RUNS = (
    "SELECT DISTINCT run, vendor FROM kernel_details JOIN captures USING (capture, run) ORDER BY 1"
)


@pytest.fixture
def released(tmp_path, warehouse):
    """Unpack the warehouse as if it had been written here, and return a check of its content."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    state = json.loads((warehouse / "warehouse.json").read_text())
    (warehouse / "warehouse.json").write_text(json.dumps(state | {"root": str(warehouse)}))
    expected = json.loads((warehouse / "content.json").read_text())

    def changed_tables():
        found = content(warehouse, {table: columns for table, (columns, *_) in expected.items()})
        assert rows(warehouse, RUNS) == [(1, "ascend"), (2, "ascend")]
        return {table for table in expected if found[table] != expected[table]}

    return changed_tables


def test_it_answers_every_command_at_once_and_is_not_written_to(released, warehouse, tmp_path):
    before = files_in(warehouse)
    assert released() == set()
    assert "straggler" in cli("status", "nightly", "-w", warehouse).stdout
    assert cli("report", "nightly", "-o", tmp_path / "r.html", "-w", warehouse).returncode == 0
    assert files_in(warehouse) == before


def test_it_is_the_same_after_an_ingest_and_a_rebuild(released, warehouse, tmp_path):
    (tmp_path / "empty").mkdir()
    assert load(tmp_path / "empty", warehouse, settle=0).changed_jobs == (
        "fops",
        "input",
        "nightly",
    )
    maintenance.collect_garbage(warehouse, grace_seconds=0)
    assert released() == set()
    assert maintenance.rebuild(IngestOptions((), warehouse)).ok
    assert released() == set()


def test_a_job_that_cannot_be_refreshed_breaks_no_table(released, warehouse, tmp_path):
    def fail_for_nightly(work):
        if work.job == "nightly":
            raise WorkError("out of memory")

    (tmp_path / "empty").mkdir()
    assert not load(tmp_path / "empty", warehouse, settle=0, before_work=fail_for_nightly).ok
    assert released() == {"problems"}
