"""`rankhouse export`: the vendor's files again, and where they may be written."""

from decimal import Decimal, InvalidOperation

import pytest
from support import cli, load
from support.exporting import export, read_rows
from support.prof_folders import BEGIN_US, counters, kernel, task, write_device

from rankhouse.synthetic import Cluster, write_cluster

FORMULAS = ["=1+1", "+1", "-x", "@SUM(A1)", "\tx", "\rx"]
ODD_NAME = 'a,"b"\n=矩阵'
JOB = "it's [1]*"


def vendor_file(shared, job, rank, kind):
    folder = f"rank_{rank}_ascend_pt" if job == "qwen3" else f"rank{rank}_ascend_pt"
    name = f"{kind.replace('-', '_')}.csv"
    return shared / "data/pytorch" / job / folder / "ASCEND_PROFILER_OUTPUT" / name


def value(cell):
    """The vendor's releases differ in trailing zeros, and in their word for communication."""
    try:
        return Decimal(cell)
    except InvalidOperation:
        return {"HCCL": "COMMUNICATION", "hccl": "communication"}.get(cell, cell)


def assert_same_rows(ours, theirs, key, slack):
    assert list(ours[0]) == list(theirs[0])
    ours, theirs = (
        sorted(each, key=lambda row: [value(row[k]) for k in key]) for each in (ours, theirs)
    )
    for own, vendors in zip(ours, theirs, strict=True):
        for title, cell in vendors.items():
            if title in slack:
                assert float(own[title]) == pytest.approx(float(cell), abs=slack[title]), title
            else:
                assert value(own[title]) == value(cell), title


@pytest.mark.parametrize(("job", "rank"), [("text-level0", 0), ("text-level1", 1), ("qwen3", 2)])
def test_kernel_details_is_the_profilers_file(shared, real_warehouse, job, rank):
    ours = export(real_warehouse, "kernel-details", job, rank=rank).content
    theirs = read_rows(vendor_file(shared, job, rank, "kernel-details"))
    assert [row["Start Time(us)"] for row in ours] == [row["Start Time(us)"] for row in theirs]
    # That release rounded its start times after it had worked out the waits.
    assert_same_rows(ours, theirs, [], {"Wait Time(us)": 0.25 if job == "qwen3" else 0.0011})


@pytest.mark.parametrize(("job", "rank"), [("text-level1", 0), ("qwen3", 2)])
def test_the_statistics_are_the_profilers_files(shared, real_warehouse, job, rank):
    def compare(kind, key, slack):
        ours = export(real_warehouse, kind, job, rank=rank).content
        assert_same_rows(ours, read_rows(vendor_file(shared, job, rank, kind)), key, slack)

    last_digit = 0.0011
    compare("api-statistic", ["Level", "API Name"], {"Avg(us)": last_digit, "Variance": last_digit})
    # The vendor sums durations before it rounds them.
    slack = {f"{what} Time(us)": last_digit for what in ("Min", "Avg", "Max")}
    slack |= {"Total Time(us)": 0.0071, "Ratio(%)": last_digit}
    compare("op-statistic", ["OP Type", "Core Type"], slack)


@pytest.mark.parametrize("level", [0, 1])
def test_a_database_gives_the_header_that_the_text_form_has(shared, real_warehouse, level):
    ours = export(real_warehouse, "kernel-details", f"db-level{level}", rank=0).content
    theirs = read_rows(vendor_file(shared, f"text-level{level}", 0, "kernel-details"))
    assert list(ours[0]) == [title for title in theirs[0] if title != "cube_utilization(%)"]


def test_ranks_without_kernels_are_a_warning_unless_they_were_asked_for(real_warehouse):
    exported = export(real_warehouse, "op-statistic", "qwen3")
    assert exported.names == ["op_statistic_0.csv", "op_statistic_2.csv"]
    assert "warning: nothing to export for ranks 1, 3 of job 'qwen3'" in exported.messages
    assert export(real_warehouse, "op-statistic", "qwen3", rank=1).status == 1


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """Rank 1 was profiled twice, an hour apart, and rank 2 only the first time."""
    root = tmp_path_factory.mktemp("export")
    names = [*FORMULAS, ODD_NAME]
    extra = {"aic_mac_fp16_ratio": -0.12345, "l2_read_time": 1.5, "aiv_x": 2}
    write_device(
        root / "job/PROF_1",
        rank=1,
        AscendTask=[task(number, 100 * number) for number in range(len(names))],
        TaskInfo=[kernel(number, name, name) for number, name in enumerate(names)],
        ai_core_metrics=[counters(0, 5) | extra],
    )
    write_device(root / "job/PROF_2", rank=2, AscendTask=[task(7)])
    write_device(
        root / "job/PROF_3", rank=1, clock=(BEGIN_US + 3600 * 10**6,), AscendTask=[task(8)]
    )
    write_cluster(root / "job", Cluster(ranks=1, steps=1, layers=1, step_marks=False))
    load(root / "job", root / "warehouse", job=JOB)
    return root / "warehouse"


@pytest.mark.parametrize(
    ("kind", "title"),
    [("task-time", "kernel_name"), ("kernel-details", "Name"), ("op-statistic", "OP Type")],
)
def test_a_name_that_starts_like_a_formula_stays_text(loaded, kind, title):
    names = {row[title] for row in export(loaded, kind, JOB, run=1, rank=1).content}
    assert names == {ODD_NAME, *(f"'{name}" for name in FORMULAS)}


def test_every_counter_gets_a_column_and_negative_numbers_stay_numbers(loaded):
    first, second, *_ = export(loaded, "kernel-details", JOB, run=1, rank=1).content
    after_context = list(first.items())[list(first).index("Context ID") + 1 :]
    assert after_context == [
        *[("aicore_time(us)", "10.0"), ("aic_total_cycles", "1")],
        *[("aic_mac_fp16_ratio", "-0.123"), ("aic_cube_fops", "5")],
        *[("aiv_time(us)", "0.0"), ("aiv_total_cycles", "1"), ("aiv_x", "2.0")],
        *[("aiv_vector_fops", "0"), ("l2_read_time(us)", "1.5")],
    ]
    assert {second[title] for title, _ in after_context} == {"N/A"}


def test_a_capture_without_step_marks_has_empty_step_ids(loaded):
    assert {row["Step Id"] for row in export(loaded, "kernel-details", JOB, rank=0).content} == {""}


def test_only_a_rank_with_several_captures_calls_for_a_folder_per_run(loaded):
    everything = export(loaded, "task-time", JOB)
    assert everything.names == [
        f"run_{run}/task_time_{rank}.csv" for run, rank in ((1, 1), (1, 2), (2, 1), (3, 0))
    ]
    assert sorted(everything.folder.rglob("*.*")) == everything.files
    assert [row["task_id"] for row in read_rows(everything.files[2])] == ["8"]
    assert export(loaded, "task-time", JOB, run=1).names == ["task_time_1.csv", "task_time_2.csv"]


@pytest.mark.parametrize(
    ("kind", "job", "filters", "message"),
    [
        ("task-time", "nope", {}, f"no job 'nope'. Those that exist: {JOB}"),
        ("task-time", JOB, {"run": 9}, "Those that exist: 1, 2, 3"),
        ("task-time", JOB, {"run": 2, "rank": 2}, f"run 2 of job {JOB!r}. Those that exist: 1"),
        ("kernel-details", JOB, {"rank": 2}, "ge_info.db"),
        ("api-statistic", JOB, {"rank": 2}, "api_event.db or an api_statistic CSV"),
        ("minddata", JOB, {}, "device_queue_profiling_N.txt"),
    ],
)
def test_what_is_not_there_is_an_error_and_writes_nothing(loaded, kind, job, filters, message):
    exported = export(loaded, kind, job, **filters)
    assert (exported.status, exported.folder.exists()) == (1, False)
    assert message in exported.messages


def test_an_iteration_is_wrong_usage_for_other_kinds_than_fops(loaded):
    assert export(loaded, "task-time", JOB, iteration=1).status == 2


def test_a_file_is_no_folder_to_write_into(loaded, tmp_path):
    (tmp_path / "tasks.csv").touch()
    exported = export(loaded, "task-time", JOB, tmp_path / "tasks.csv")
    assert exported.status == 1
    assert "-o takes the folder" in exported.messages


def test_no_capture_is_written_into_by_any_path(loaded, tmp_path):
    sources = loaded.parent / "job"
    (rank_folder,) = sources.glob("*_ascend_pt")
    (tmp_path / "link").symlink_to(rank_folder)
    before = set(sources.rglob("*"))
    for folder in (
        rank_folder / "ASCEND_PROFILER_OUTPUT",
        sources / "PROF_2/new",
        tmp_path / "link",
    ):
        exported = export(loaded, "kernel-details", JOB, folder, rank=0)
        assert exported.status == 1
        assert "captures are never written to" in exported.messages
    assert set(sources.rglob("*")) == before


def test_the_command_replaces_an_earlier_file_and_prints_its_name(loaded, tmp_path):
    (tmp_path / "o'ut [1]").mkdir()
    (tmp_path / "o'ut [1]/task_time_2.csv").write_text("earlier")
    flags = ("--job", JOB, "--rank", 2, "-o", "o'ut [1]", "-w", loaded)
    done = cli("export", "task-time", *flags, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "o'ut [1]/task_time_2.csv\n", "")
    assert (tmp_path / "o'ut [1]/task_time_2.csv").read_bytes().splitlines(keepends=True)[1:] == [
        b"N/A,KERNEL_AICORE,2,7,0.01,1700000000000000.000\t,1700000000000000.010\t\r\n"
    ]
