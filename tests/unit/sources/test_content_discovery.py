"""The captures that only a file's content reveals: bare traces, and second devices."""

import gzip
import json

import pytest

from rankhouse.sources.ascend.roles import Role
from rankhouse.sources.discovery import find_in_folder

SLICE = {"ph": "X", "name": "op", "ts": 1.5, "dur": 1}
HARDWARE = {"ph": "M", "name": "process_name", "args": {"name": "Ascend Hardware"}}
TRACE = json.dumps([SLICE, HARDWARE]).encode()


def found(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return find_in_folder(root)


@pytest.mark.parametrize(
    ("content", "formats"),
    [
        (TRACE, ["ascend"]),
        (gzip.compress(TRACE), ["ascend"]),
        (TRACE.decode().encode("utf-16"), ["ascend"]),
        (json.dumps({"traceEvents": [SLICE] * 9000 + [HARDWARE]}, indent=1).encode(), ["ascend"]),
        (json.dumps([SLICE]).encode(), []),
        (
            json.dumps({"deviceProperties": [], "traceEvents": [SLICE, HARDWARE]}).encode(),
            ["kineto"],
        ),
        (json.dumps([{"name": "Ascend Hardware"}]).encode(), []),
        (json.dumps({"name": "Ascend Hardware", "ph": "7"}).encode(), []),
        (b"", []),
    ],
    ids=["plain", "gzip", "utf-16", "late", "no-vendor", "gpu", "list", "object", "empty"],
)
def test_a_trace_is_a_capture_of_the_format_that_its_content_shows(tmp_path, content, formats):
    result = found(tmp_path, {"any.json": content})
    assert ([source.format for source in result.sources], result.problems) == (formats, [])


@pytest.mark.parametrize(
    ("name", "rank"),
    [("rank-3.json", 3), ("step5_rank_07.json", 7), ("rank2/trace.json", 2), ("frank1.json", None)],
)
def test_a_trace_has_the_rank_in_its_name_or_its_folders(tmp_path, name, rank):
    [source] = found(tmp_path, {f"job/{name}": TRACE}).sources
    assert (source.rank, source.job_folder) == (rank, tmp_path / "job")


def test_gzipping_a_trace_makes_no_new_capture(tmp_path):
    [plain] = found(tmp_path, {"a.json": TRACE}).sources
    assert found(tmp_path, {"a.json.gz": gzip.compress(TRACE)}).sources == [plain]
    (tmp_path / "a.json").unlink()
    assert [source.id for source in find_in_folder(tmp_path).sources] == [plain.id]


def test_naming_one_trace_leaves_out_its_neighbours(tmp_path):
    found(tmp_path, {"rank0.json": TRACE, "rank1.json": TRACE})
    assert [source.rank for source in find_in_folder(tmp_path / "rank1.json").sources] == [1]


def test_a_renamed_trace_joins_the_kernels_beside_it(tmp_path):
    [source] = found(tmp_path, {"r/kernel_details.csv": b"x", "r/mine.json": TRACE}).sources
    assert source.files.keys() == {Role.KERNEL_CSV, Role.TRACE}


@pytest.mark.parametrize(
    "name", ["rank0.json.gz", "aicore_intermediate_0_detail.csv", "ascend_pytorch_profiler_0.db.gz"]
)
def test_a_file_that_gives_no_capture_is_named(tmp_path, name):
    result = found(tmp_path, {name: gzip.compress(TRACE)[:20]})
    [problem] = result.problems
    assert name in problem.message and not result.sources


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["sampled", "gzipped"])
def test_a_second_device_is_found_at_the_end_of_a_large_csv(tmp_path, pack):
    row = f",{'Add' * 30}\n"
    content = f"Device_id,Name\n{f'2{row}' * 50_000}{f'6{row}' * 5}".encode()
    name = "r/kernel_details.csv" + ".gz" * (pack is not bytes)
    sources = found(tmp_path, {name: pack(content)}).sources
    assert [source.device_id for source in sources] == [2, 6]
    assert sources[0].id != sources[1].id
