"""A new input format is a class and a line in the registry, and nothing else has to know of it."""

import pyarrow as pa
import pytest
from support import load, ranks_of, rows

from rankhouse.schemas import raw
from rankhouse.sources.batches import Batch
from rankhouse.sources.format import Match
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.registry import FORMATS
from rankhouse.sources.source import Source


class Toy:
    """A file `RANK.toy` holds the start and the duration of one kernel on each line."""

    looks_for = "*.toy files"
    main_roles = ("kernels",)

    def enclosing_folder(self, folder):
        return folder

    def find(self, folder, reached_as, search):
        paths = [folder.path / name for name in folder.files if name.endswith(".toy")]
        return Match([Source("toy", path, reached_as, {"kernels": (path,)}) for path in paths])

    def identify(self, reading):
        path = reading.source.file("kernels")
        reading.facts.offer(rank=int(path.stem), vendor="amd", format="toy")
        return path

    def read(self, path):
        try:
            starts, durations = zip(
                *(map(int, line.split()) for line in path.read_text().splitlines()), strict=True
            )
        except ValueError as error:
            raise SourceError(path, "expected two numbers on each line") from error
        texts = {"name": ["k"] * len(starts), "kind": ["compute"] * len(starts)}
        columns = texts | {"start_ns": starts, "duration_ns": durations}
        yield Batch(raw.KERNELS, {name: pa.array(values) for name, values in columns.items()})


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(FORMATS, "toy", Toy())


def test_its_captures_get_tables_problems_and_only_the_rules_for_their_vendor(job, warehouse):
    (toys := ranks_of(job)[0] / "toys").mkdir()
    (toys / "0.toy").write_text("100 10\n130 20\n")
    (toys / "1.toy").write_text("nonsense\n")
    load(job, warehouse)

    own = "job != 'job'"
    assert rows(
        warehouse, "SELECT vendor, status, count(*) FROM captures GROUP BY ALL ORDER BY ALL"
    ) == [("amd", "failed", 1), ("amd", "loaded", 1), ("ascend", "loaded", 3)]
    assert rows(warehouse, f"SELECT computing_ns, free_ns FROM step_breakdown WHERE {own}") == [
        (30, 20)
    ]
    assert rows(warehouse, "SELECT message FROM problems") == [
        ("1.toy: expected two numbers on each line",)
    ]
    ai_cpu = f"SELECT reason FROM checks WHERE {own} AND rank = 0 AND rule = 'ai_cpu'"
    assert rows(warehouse, ai_cpu) == [("applies to ascend, not to amd",)]


def test_a_file_that_is_named_is_loaded_without_its_neighbours(tmp_path, warehouse):
    for rank in (0, 1):
        (tmp_path / f"{rank}.toy").write_text("100 10\n")
    assert [capture.rank for capture in load(tmp_path / "1.toy", warehouse).loaded] == [1]
