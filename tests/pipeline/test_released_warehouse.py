"""A warehouse that release 7f628e0 wrote stays whole, although its sources are gone."""

import json
import subprocess

import pytest
from support import cut_short, files_in, load, rows, without_root_rights
from support.released_warehouse import content, unpack

from rankhouse.flows.executors.protocol import WorkError
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline import maintenance
from rankhouse.warehouse.verification import verify

RUNS = (
    "SELECT DISTINCT run, vendor FROM kernel_details JOIN captures USING (capture, run) ORDER BY 1"
)
# The replay corrects these when it first runs on the stored tables.
DIAGNOSIS = {"checks", "findings", "stragglers", "repeat_stragglers"}
# These now name the torch op, and count more kinds of kernel. The other columns must stay.
CORRECTED = {
    "kernel_details": {"framework_op"},
    "mfu": {"flops", "attention_flops", "step_mfu", "covered_share"},
    "runs": {"step_mfu"},
}
BLAMED = "SELECT DISTINCT rank, priced_by FROM findings WHERE rule = 'straggler'"


@pytest.fixture
def released(tmp_path, warehouse):
    """Unpack the warehouse, and return a check of its content."""
    unpack(warehouse)
    expected = json.loads((warehouse / "content.json").read_text())
    whole = {table: expected[table] for table in CORRECTED}
    assert content(warehouse, {table: own[0] for table, own in whole.items()}) == whole
    kept = {t: [name for name in own[0] if name not in CORRECTED[t]] for t, own in whole.items()}
    expected |= content(warehouse, kept)

    def changed_tables():
        found = content(warehouse, {table: columns for table, (columns, *_) in expected.items()})
        assert rows(warehouse, RUNS) == [(1, "ascend"), (2, "ascend")]
        return {table for table in expected if found[table] != expected[table]}

    return changed_tables


def test_it_answers_every_command_at_once_and_is_not_written_to(released, warehouse, tmp_path):
    for path in (warehouse, *warehouse.rglob("*")):
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = files_in(warehouse)
    assert released() == set()

    def run(*arguments):
        command = [*without_root_rights(), *arguments, "-w", warehouse]
        return subprocess.run(command, capture_output=True, text=True)

    assert "straggler" in run("status", "nightly").stdout
    assert run("report", "nightly", "-o", tmp_path / "r.html").returncode == 0
    verified = run("verify")
    assert (verified.returncode, "without a checksum" in verified.stderr) == (0, True)
    assert "Permission denied" in run("rebuild").stderr
    assert files_in(warehouse) == before


def test_only_its_diagnosis_changes_in_an_ingest_and_a_rebuild(released, warehouse, tmp_path):
    (tmp_path / "empty").mkdir()
    assert load(tmp_path / "empty", warehouse, settle=0).changed_jobs == (
        "fops",
        "input",
        "nightly",
    )
    maintenance.collect_garbage(warehouse, grace_seconds=0)
    assert released() <= DIAGNOSIS and rows(warehouse, BLAMED) == [(1, "replay")]
    found = verify(warehouse)
    assert (found.without_checksum, found.damage, found.unlisted) == (0, {}, [])
    assert json.loads((warehouse / "warehouse.json").read_text())["format_version"] == 2
    assert maintenance.rebuild(IngestOptions((), warehouse)).ok
    assert released() <= DIAGNOSIS


def test_a_job_that_cannot_be_refreshed_breaks_no_table(released, warehouse, tmp_path):
    def fail_for_nightly(work):
        if work.job == "nightly":
            raise WorkError("out of memory")

    (tmp_path / "empty").mkdir()
    assert not load(tmp_path / "empty", warehouse, settle=0, before_work=fail_for_nightly).ok
    assert released() == {"problems", "checks", "findings"}  # the other jobs get the new rules


def test_damage_from_before_the_upgrade_is_not_taken_for_whole(released, warehouse, tmp_path):
    for path in warehouse.glob("data/*/job=nightly/*/kernel_details.parquet"):
        cut_short(path)
    cut_short(next(warehouse.glob("data/*/job=input/manifest-*")))
    (tmp_path / "empty").mkdir()
    assert not load(tmp_path / "empty", warehouse, settle=0).ok
    assert "kernel_details" not in released()
    assert rows(warehouse, "SELECT job FROM problems WHERE message LIKE '%set aside%'") == [
        ("input",)
    ]


def test_its_state_is_recovered_from_its_manifests(released, warehouse, tmp_path):
    (warehouse / "warehouse.json").unlink()
    (tmp_path / "empty").mkdir()
    assert load(tmp_path / "empty", warehouse, settle=0).ok
    assert released() <= DIAGNOSIS
