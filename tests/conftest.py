import os
import shutil

import pytest
from support import SHARED, SMALL, InProcess, load, require

from rankhouse.flows.pipeline import maintenance
from rankhouse.synthetic import write_cluster
from rankhouse.transforms.engine.definitions import Definition, built_in_version, definitions

# A developer's own warehouse or Prefect server must never be a test's.
for name in list(os.environ):
    if name.startswith(("PREFECT_", "RANKHOUSE_")):
        del os.environ[name]
os.environ["PREFECT_API_URL"] = ""  # hides one in a profile or in .env


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failing_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failing_if_skipped_in_ci((yield))


def _failing_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"nothing may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    require(SHARED.is_dir(), "the reference data is not in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def real_warehouse(shared, tmp_path_factory):
    """The real PyTorch captures, as the jobs db-level0/1, text-level0/1 and qwen3. Read only."""
    warehouse = tmp_path_factory.mktemp("real")
    load(shared / "data/pytorch", warehouse)
    return warehouse


@pytest.fixture
def warehouse(tmp_path):
    return tmp_path / "warehouse"


@pytest.fixture(scope="session")
def _small_job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small") / "job"
    write_cluster(folder, SMALL)
    return folder


@pytest.fixture
def job(_small_job, tmp_path):
    """A generated job of three ranks in database form, which the test may change."""
    return shutil.copytree(_small_job, tmp_path / "profiles/job")


@pytest.fixture
def edit_definition(monkeypatch):
    """Change the text of a built-in table, view or macro, as a new release would."""

    def edit(name, old, new):
        known = definitions()[name]
        assert old in known.text
        monkeypatch.setitem(
            definitions(), name, Definition(known.path, known.text.replace(old, new))
        )
        built_in_version.cache_clear()

    yield edit
    built_in_version.cache_clear()


@pytest.fixture
def upkeep_in_process(monkeypatch):
    """Let rebuild, repair, drop and gc work in this process, which saves starting workers."""
    monkeypatch.setattr(maintenance, "open_executor", lambda options: InProcess())
