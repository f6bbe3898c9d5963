import os
import shutil
from contextlib import closing

import pytest
from support import SHARED, SMALL, load, require

from rankhouse.schemas import TABLES
from rankhouse.synthetic import write_cluster
from rankhouse.transforms.engine import Engine
from rankhouse.transforms.recipes import table_sql
from rankhouse.transforms.settings import Settings
from rankhouse.transforms.sql_text import tables_read_by

IDENTITY = {"job": "job", "rank": 0, "capture": "capture"}

# A developer's own warehouse or Prefect server must never be a test's.
for name in list(os.environ):
    if name.startswith(("PREFECT_", "RANKHOUSE_")):
        del os.environ[name]
os.environ["PREFECT_API_URL"] = ""  # hides one in a profile or in .env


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


@pytest.fixture
def engine_with(tmp_path):
    """Give an engine whose tables hold these rows. Job, rank, capture and seq may be left out."""
    engines = []

    def build(settings=None, **tables):
        engines.append(
            Engine("job", {}, settings or Settings(), scratch=tmp_path, memory_bytes=10**9)
        )
        for name, given in ({"_captures": [{"status": "loaded"}]} | tables).items():
            filled = [IDENTITY | {"seq": seq} | row for seq, row in enumerate(given)]
            engines[-1].provide(TABLES[name], filled)
        return engines[-1]

    yield build
    for engine in engines:
        engine.close()


@pytest.fixture
def run_transform(engine_with, tmp_path):
    """Run one table's real SQL over the given rows, and give the named columns as tuples."""

    def run(name, columns, settings=None, **tables):
        with closing(engine_with(settings, **tables)) as engine:
            engine.need(tables_read_by(table_sql()[name]))
            engine.store(TABLES[name], table_sql()[name], tmp_path / f"{name}.parquet")
            engine.need([name])
            return engine.execute(f"SELECT {columns} FROM {name}").fetchall()

    return run


@pytest.fixture(scope="session")
def _small_job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small") / "job"
    write_cluster(folder, SMALL)
    return folder


@pytest.fixture
def job(_small_job, tmp_path):
    """A generated job of three ranks in database form, which the test may change."""
    return shutil.copytree(_small_job, tmp_path / "profiles/job")
