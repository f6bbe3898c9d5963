"""MindSpore's input pipeline: the series, their averages and the verdict."""

import pytest
from support import load, rows
from support.exporting import export

STAGES = ("data_process", "device_queue_op", "tdt", "get_next", "fpbp")
N, W = "normal", "warning"
# Empty batches, all batches and the size that the device's fetch found; then each stage's verdict.
VERDICTS = {
    "no fetch was empty": ((10, 10, 1), (N, N, N, N, None)),
    "just over 0.7 are empty": ((64, 90, 0), (W, N, N, N, None)),
    "exactly 0.7 are empty": ((63, 90, 0), (N, W, W, N, None)),
    "the host has batches but the device none": ((0, 10, 0), (N, W, W, N, None)),
    "a fetch without a size is not empty": ((10, 10, ""), (N, N, N, N, None)),
    "queue only, just over 0.7": ((64, 90, None), (W, None, None, None, N)),
    "queue only, exactly 0.7": ((63, 90, None), (N, None, None, None, N)),
    "fetches only": ((0, 0, 0), (None,) * 5),
}
LENIENT_VERDICTS = {
    "just under 0.95": ((94, 100, 0), (N, W, W, N, None)),
    "exactly 0.95": ((95, 100, 0), (N, N, N, N, None)),
    "over the warning share": ((99, 100, 0), (W, N, N, N, None)),
}
UNORDERED_RANK = 50


def write_cases(folder, cases):
    folder.mkdir(parents=True)
    for rank, ((empty, batches, size), _) in enumerate(cases.values()):
        if batches:
            lines = (f"1 4 {batch + 1} {int(batch >= empty)}\n" for batch in range(batches))
            (folder / f"device_queue_profiling_{rank}.txt").write_text("".join(lines))
        if size is not None:
            (folder / f"minddata_aicpu_{rank}.txt").write_text(f"GetNext_dequeue_wait 1 3 {size}\n")


def verdict(warehouse, rank):
    query = f"SELECT {', '.join(STAGES)} FROM data_queue_summary WHERE job = 'cases' AND rank = ?"
    (stages,) = rows(warehouse, query, rank)
    return stages


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    root = tmp_path_factory.mktemp("pipeline")
    write_cases(root / "cases", VERDICTS)
    (root / f"cases/device_queue_profiling_{UNORDERED_RANK}.txt").write_text(
        "0 2 2 9\n0 0 2 6\n1 4 2 4\n0 1 2 3\n0 0 1 2\n0 1 1 1\n0 2 1 3\n1 4 1 0\n0 0 3 4\n"
    )
    (root / f"cases/minddata_getnext_profiling_{UNORDERED_RANK}.txt").write_text(
        "GetNext 0 500 2\n"
    )
    load(root / "cases", root / "warehouse")
    return root / "warehouse"


@pytest.fixture(scope="module")
def lenient(tmp_path_factory):
    root = tmp_path_factory.mktemp("lenient")
    write_cases(root / "cases", LENIENT_VERDICTS)
    load(root / "cases", root / "warehouse", queue_warning_share=0.98)
    return root / "warehouse"


@pytest.mark.parametrize("name", VERDICTS)
def test_the_verdict(usual, name):
    assert verdict(usual, list(VERDICTS).index(name)) == VERDICTS[name][1]


@pytest.mark.parametrize("name", LENIENT_VERDICTS)
def test_the_channels_boundary_shows_once_the_warning_share_is_above_it(lenient, name):
    assert verdict(lenient, list(LENIENT_VERDICTS).index(name)) == LENIENT_VERDICTS[name][1]


def test_series_go_by_batch_and_averages_by_the_batches_that_finished(usual):
    exported = export(usual, "minddata", "cases", rank=UNORDERED_RANK).content
    assert exported["queue"] == {
        "batches": 2,
        "empty": 1,
        "full": 1,
        "get_avg_ms": (2 + 6 + 4) / 2,
        "push_avg_ms": 2,
        "total_avg_ms": 6,
        "series": {
            "batch": [1, 2, 3],
            "depth": [0, 4, None],
            "capacity": [4, 4, None],
            "get_ms": [2, 6, 4],
            "push_ms": [1, 3, None],
            "total_ms": [3, 9, None],
        },
    }
    assert exported["get_next"]["series"] == {"queue_size": [2], "wait_ms": [0.0005]}


def test_fetches_alone_keep_their_series(usual):
    exported = export(usual, "minddata", "cases", rank=list(VERDICTS).index("fetches only")).content
    assert exported["queue"] is None
    assert exported["get_next"]["series"] == {"queue_size": [0], "wait_ms": [0.002]}


def test_mindinsights_own_samples_give_its_known_values(shared, warehouse):
    load(shared / "data/minddata", warehouse, job="samples")
    queue_only, sink = (export(warehouse, "minddata", "samples", rank=n).content for n in (0, 1))
    assert sink["get_next"] == {
        "batches": 3,
        "empty": 0,
        "wait_avg_ms": pytest.approx(0.002 / 3),
        "series": {"queue_size": [3, 2, 1], "wait_ms": [0.001, 0, 0.001]},
    }
    assert sink["queue"] == queue_only["queue"]
    assert sink["queue"] == {
        "batches": 1,
        "empty": 1,
        "full": 0,
        "get_avg_ms": 0,
        "push_avg_ms": 4,
        "total_avg_ms": 4,
        "series": {
            "batch": [1],
            "depth": [0],
            "capacity": [64],
            "get_ms": [0],
            "push_ms": [4],
            "total_ms": [4],
        },
    }
    assert sink["verdict"] == dict(zip(STAGES, (N, N, N, N, None), strict=True))
    assert queue_only["verdict"] == dict(zip(STAGES, (W, None, None, None, N), strict=True))
