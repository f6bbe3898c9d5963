"""Finding captures in trees as people leave them. Discovery reads only names."""

import os

import pytest

from rankhouse.sources.ascend.roles import Role
from rankhouse.sources.discovery import find_in_folder
from rankhouse.sources.io import limits

DB = "ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_3.db"


@pytest.fixture
def tree(tmp_path):
    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("x")
        return tmp_path

    return make


def summary(root, base=None):
    return sorted(
        (str(each.folder.relative_to(base or root)), each.rank, each.framework)
        for each in find_in_folder(root).sources
    )


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([f"a/b/c/w_1_ascend_pt/{DB}"], [("a/b/c/w_1_ascend_pt", 3, "pytorch")]),
        ([f"renamed/{DB}"], [("renamed", 3, "pytorch")]),
        (["flat/ascend_mindspore_profiler.db"], [("flat", None, "mindspore")]),
        (["r/profiler_info_7.json", "r/out/kernel_details.csv"], [("r", 7, None)]),
        (["w_ascend_ms/FRAMEWORK/raw"], [("w_ascend_ms", None, "mindspore")]),
        ([f"job_ascend_pt/r/{DB}"], [("job_ascend_pt/r", 3, "pytorch")]),
        (
            ["j/ascend_pytorch_profiler_0.db", "j/ascend_pytorch_profiler_1.db"],
            [("j", 0, "pytorch"), ("j", 1, "pytorch")],
        ),
        ([f"r/{DB}", "r/PROF_1/device_0/info.json.0"], [("r", 3, "pytorch")]),
        (
            ["kernel_details.csv", "a/PROF_1/device_0/info.json.0"],
            [(".", None, None), ("a/PROF_1/device_0", None, None)],
        ),
        (["r/._kernel_details.csv", "__MACOSX/r_ascend_pt/x", "notes.txt"], []),
        (
            ["profiler_info_0.json", f"r/{DB}", "s/kernel_details.csv"],
            [("r", 3, "pytorch"), ("s", None, None)],
        ),
        (
            ["trace_view.json", f"r_ascend_pt/{DB}"],
            [(".", None, None), ("r_ascend_pt", 3, "pytorch")],
        ),
    ],
)
def test_captures_are_found_by_name_or_by_content(tree, files, expected):
    assert summary(tree(*files)) == expected


@pytest.mark.parametrize("inside", ["", "ASCEND_PROFILER_OUTPUT", DB, "PROF_1", "PROF_1/device_0"])
def test_a_path_inside_a_capture_stands_for_that_capture(tree, inside):
    root = tree(f"job/r/{DB}", "job/r/PROF_1/device_0/info.json.0", f"job/other/{DB}")
    assert summary(root / "job/r" / inside, root) == [("job/r", 3, "pytorch")]


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["kernel_details (1).csv"], "kernel_details (1).csv"),
        (["Kernel_Details - 副本.csv"], "Kernel_Details - 副本.csv"),
        (["kernel_details copy.csv", "kernel_details.csv"], "kernel_details.csv"),
    ],
)
def test_a_marked_copy_serves_only_without_its_original(tree, names, chosen):
    root = tree(*(f"r/ASCEND_PROFILER_OUTPUT/{name}" for name in names))
    (capture,) = find_in_folder(root).sources
    assert capture.file(Role.KERNEL_CSV).name == chosen


def test_data_pipeline_files_join_the_capture_that_they_lie_in(tree):
    root = tree("w_ascend_ms/profiler_info_2.json", "w_ascend_ms/deep/er/minddata_aicpu_2.txt")
    (capture,) = find_in_folder(root).sources
    assert capture.files.keys() == {Role.PROFILER_INFO, Role.GET_NEXT}


def test_symlinks_are_followed_once_and_loops_end(tree):
    root = tree(f"root/job/r/{DB}", f"elsewhere/s/{DB}")
    (root / "root/alias").symlink_to(root / "root/job")
    (root / "root/job/s").symlink_to(root / "elsewhere/s")
    (root / "root/job/r/up").symlink_to(root / "root")
    (root / "root/self").symlink_to("self")
    found = find_in_folder(root / "root")
    assert sorted((each.folder, each.job_folder) for each in found.sources) == [
        (root / "elsewhere/s", root / "root/job"),
        (root / "root/job/r", root / "root/job"),
    ]
    assert [problem.path for problem in found.problems] == [str(root / "root/self")]


def test_a_tree_past_the_depth_limit_is_reported(tree):
    root = tree("d/" * limits.FOLDER_DEPTH + f"too_deep/{DB}", f"near/{DB}")
    found = find_in_folder(root)
    assert [each.folder.name for each in found.sources] == ["near"]
    assert f"limit is {limits.FOLDER_DEPTH}" in found.problems[0].message


def test_a_name_that_is_not_utf8_is_shown_with_escapes(tree):
    (capture,) = find_in_folder(tree(os.fsdecode("作业/".encode("gbk")) + DB)).sources
    assert capture.path.encode().decode() == capture.path
    assert "\\x" in capture.path
