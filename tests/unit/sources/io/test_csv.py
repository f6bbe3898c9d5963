"""The shared CSV reader, through the kernel reader: clean, messy, damaged and oversized files."""

import csv
import io

import pytest
from support.readers import messages, read

from rankhouse.sources.ascend.text.devices import list_devices, peek_device
from rankhouse.sources.ascend.text.kernels import read_kernels
from rankhouse.sources.io import decoding, limits
from rankhouse.sources.io.errors import LimitError, SourceError

HEADER = [
    *("Step Id", "Device_id", "Name", "Type", "Accelerator Core", "Start Time(us)"),
    *("Duration(us)", "Block Dim", "Input Shapes", "aicore_time(us)", "aic_mac_ratio"),
]
ROWS = [
    [
        7,
        4,
        "矩阵乘",
        "MatMul",
        "AI_CORE",
        "1736408883704643.212\t",
        53.741,
        32,
        '"2,3;3"',
        1.5,
        0.25,
    ],
    [7, 4, "hcom_1", "N/A", "HCCL", "1736408883704801.156\t", 79089.52, 0, "N/A", "N/A", "N/A"],
    ["", 4, "Add", "Add", "MIX_AIV", "1736408883704903.001\t", 6.5, 0, "N/A", 2.125, 0.75],
]


def text_of(rows=ROWS, header=HEADER, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return buffer.getvalue()


def with_cell(title, value, row=0):
    rows = [list(cells) for cells in ROWS]
    rows[row][HEADER.index(title)] = value
    return text_of(rows)


def with_starts(*starts):
    return text_of([[*row[:5], start, *row[6:]] for row, start in zip(ROWS, starts, strict=True)])


def with_numbers(rewrite, **dialect):
    rows = [[rewrite(cell) if isinstance(cell, float) else cell for cell in row] for row in ROWS]
    return text_of(rows, **dialect)


CLEAN = text_of()
FIRST, *LINES = CLEAN.splitlines(keepends=True)
SWAP_MARKS = str.maketrans(".,", ",.")


@pytest.fixture
def load(tmp_path):
    def load(content, name="kernel_details.csv", device=None, as_tasks=False):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(read_kernels, [path], device=device, as_tasks=as_tasks)

    return load


def test_a_clean_file_gives_exact_times_and_no_sentinels(load):
    tables, notes = load(CLEAN)
    matmul, add = tables["_kernels"]
    assert (matmul["start_ns"], matmul["duration_ns"]) == (1736408883704643212, 53741)
    assert (matmul["name"], matmul["input_shapes"], matmul["step"]) == ("矩阵乘", "2,3;3", 7)
    assert (add["seq"], add["step"], add["block_dim"], add["input_shapes"]) == (2, None, None, None)
    [op] = tables["_communication_ops"]
    assert (op["seq"], op["op_key"], op["op_type"], op["duration_ns"]) == (1, 1, None, 79089520)
    assert tables["_kernel_counters"] == [
        {"counter_key": 0, "aic_total_time_ns": 1500, "aic_mac_ratio": 0.25},
        {"counter_key": 2, "aic_total_time_ns": 2125, "aic_mac_ratio": 0.75},
    ]
    assert not notes.problems


MESSY = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "gbk")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr-cr-lf": CLEAN.replace("\n", "\r\r\n"),
    "semicolons": text_of(delimiter=";"),
    "tabs": text_of(delimiter="\t"),
    "tabs-unquoted": "".join("\t".join(map(str, row)) + "\n" for row in [HEADER, *ROWS]),
    "all-quoted": text_of(quoting=csv.QUOTE_ALL),
    "space-after-commas": text_of(delimiter="|", quoting=csv.QUOTE_ALL).replace("|", ", "),
    "decimal-commas": text_of(delimiter=";").replace(".", ","),
    "decimal-commas-quoted": with_numbers(lambda number: str(number).replace(".", ",")),
    "grouped": with_numbers(lambda number: f"{number:,}"),
    "grouped-with-points": with_numbers(lambda n: f"{n:,}".translate(SWAP_MARKS), delimiter=";"),
    "grouped-with-spaces": with_numbers(lambda number: f"{number:_}".replace("_", "\xa0")),
    "integers-as-floats": CLEAN.replace(",32,", ",32.0,"),
    "no-tabs": CLEAN.replace("\t", ""),
    "upper-case": text_of(header=[title.upper() for title in HEADER]),
    "spaced": text_of(header=[f" {title.replace('(', ' (')} " for title in HEADER]),
    "snake-case": FIRST.lower().replace(" ", "_").replace("(us)", "_us") + "".join(LINES),
    "micro-sign": CLEAN.replace("(us)", "(µs)"),
    "reordered": text_of([row[::-1] for row in ROWS], HEADER[::-1]),
    "notes-column": text_of([[*row, "see\nabove"] for row in ROWS], [*HEADER, "Notes"]),
    "untitled-column": text_of([[*row, "x"] for row in ROWS], [*HEADER, ""]),
    "index-column": text_of([[at, *row] for at, row in enumerate(ROWS)], ["", *HEADER]),
    "trailing-commas": FIRST + "".join(LINES).replace("\n", ",\n"),
    "empty-rows": "\n" + FIRST + "," * 10 + "\n" + " \n".join(LINES) + "\n\n",
    "title": "Profile, rank 0\nName\n\n" + CLEAN,
    "sep-line": "sep=;\n" + text_of(delimiter=";"),
    "repeated-header": FIRST + LINES[0] + FIRST + "".join(LINES[1:]),
}


@pytest.mark.parametrize("variant", MESSY)
def test_a_messy_file_gives_the_clean_result(load, variant):
    tables, notes = load(MESSY[variant])
    assert tables == load(CLEAN)[0]
    assert not notes.problems


@pytest.mark.parametrize("variant", ["utf-16", "gbk", "crlf", "repeated-header"])
def test_the_size_of_a_block_changes_nothing(load, monkeypatch, variant):
    clean, _ = load(CLEAN)
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 37)
    assert load(MESSY[variant])[0] == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "has no header of a kernel CSV"),
        (b"PK\x03\x04\x00\x00", "zero bytes"),
        (CLEAN.encode() + b"\xff\xff\n", "line 5 is not UTF-8, UTF-16 or GBK"),
        (CLEAN.replace("Duration(us)", "Length"), "lacks .* Duration"),
        (CLEAN.replace("Duration(us)", "Duration"), "must name its unit"),
        (CLEAN.replace("Start Time(us)", "Start Time(ms)"), "must name its unit: us"),
        (CLEAN.replace("Block Dim", "Duration(us)"), "twice"),
        (with_starts(*["1.73641E+15"] * 3), "line 2: .*1.73641E.15.*spreadsheet"),
        (with_starts(*["1,73641E+15"] * 3), "spreadsheet"),
        (with_starts(1736408883704640, 1736408883704800, 1736408883704900), "spreadsheet"),
        (with_starts(*["1,736,408,883,704,640.00"] * 3), "spreadsheet"),
        (with_cell("Start Time(us)", 1736408883704900, row=2), "line 4: .*spreadsheet"),
        (with_starts(*["2025-01-09"] * 3), "has no usable row: lines 2, 3, 4"),
        (with_numbers(lambda _: "1,234"), "decimals or thousands"),
        ("op_name,op_type,task_type,task_start_time,task_duration\n", "msprof-analyze"),
    ],
    ids=lambda value: ascii(value)[-24:],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_its_cause(load, content, cause):
    with pytest.raises(SourceError, match=f"^kernel_details.csv: .*{cause}"):
        load(content)


def test_timestamps_that_went_through_a_double_are_loaded_with_a_doubt(load):
    tables, notes = load(with_starts(1736408883704643.2, 1736408883704801.2, 1736408883704903.0))
    assert tables["_kernels"][0]["start_ns"] == 1736408883704643200
    assert "rounded" in messages(notes) and not notes.incomplete


def test_a_duration_in_another_unit_is_converted(load):
    tables, _ = load(CLEAN.replace("Duration(us)", "Duration(ms)"))
    assert tables["_kernels"][1]["duration_ns"] == 6_500_000


@pytest.mark.parametrize("value", ["fast", "#REF!", "inf", "1e300", "-3", "N/A", "53,741"])
def test_an_unusable_duration_is_null_and_reported(load, value):
    tables, notes = load(with_cell("Duration(us)", value))
    assert [kernel["duration_ns"] for kernel in tables["_kernels"]] == [None, 6500]
    assert notes.incomplete and "line 2: " in messages(notes)


@pytest.mark.parametrize(
    "content",
    [
        with_cell("Start Time(us)", "N/A"),
        with_cell("Start Time(us)", "9" * 30),
        CLEAN.replace("MatMul,", ""),
        CLEAN.replace("53.741", "53,741"),
        CLEAN.replace("矩阵乘", '"stray').replace("hcom_1", 'hcom"'),
    ],
    ids=["no-start", "huge-start", "short", "long", "stray-quote"],
)
def test_a_broken_row_is_skipped_and_the_others_kept(load, content):
    tables, notes = load(content)
    assert [kernel["name"] for kernel in tables["_kernels"]] == ["Add"]
    assert len(tables["_communication_ops"]) == 1
    assert notes.incomplete and "line 2: " in messages(notes)


def test_many_bad_rows_make_one_note_that_counts_empty_lines_too(load):
    _, notes = load(CLEAN + "\n" + LINES[0].replace("53.741", "x") * 100)
    [problem] = notes.problems
    assert "lines 6, 7, 8, 9, 10 and 95 more" in problem.message


def test_a_last_line_cut_between_cells_is_lost(load):
    tables, notes = load(CLEAN[:-12])
    assert len(tables["_kernels"]) == 1
    assert notes.incomplete and "line 4: cut off" in messages(notes)


def test_a_last_line_that_may_be_cut_in_its_last_number_is_doubted(load):
    tables, notes = load(CLEAN[:-1])
    assert tables == load(CLEAN)[0]
    assert "line 4 has no line end" in messages(notes) and "'0.75'" in messages(notes)


def test_a_timestamp_cut_short_is_never_loaded(load):
    content = text_of(
        [[*row[2:5], row[6], row[5]] for row in ROWS], [*HEADER[2:5], *HEADER[6:4:-1]]
    )
    tables, notes = load(content[:-9])
    assert len(tables["_kernels"]) == 1 and "cut off" in messages(notes)


def test_events_and_copies_are_tasks_but_no_kernels(load):
    types = ["EVENT_WAIT_SQE", "PLACE_HOLDER_SQE", "Notify Wait", "SDMA", "DSA_SQE", "N/A", "HCCL"]
    rows = [[*ROWS[0][:4], task_type, *ROWS[0][5:]] for task_type in types]
    tables, _ = load(text_of(rows), as_tasks=True)
    assert [kernel["task_type"] for kernel in tables["_kernels"]] == ["DSA_SQE", None]
    assert [task["device_type"] for task in tables["_tasks"]] == types[:-1]


def test_a_kernel_that_drives_communication_is_of_kind_schedule(load):
    tables, _ = load(with_cell("Name", "allreduceAicpuKernel"))
    assert [kernel["kind"] for kernel in tables["_kernels"]] == ["schedule", "compute"]


def test_an_unknown_column_of_numbers_is_a_counter(load):
    tables, _ = load(CLEAN.replace("aic_mac_ratio", "^l2.*hits$"))
    assert tables["_kernel_counters"][0]["other_counters"] == [("^l2.*hits$", 0.25)]


def test_block_num_is_preferred_to_block_dim(load):
    tables, _ = load(text_of([[*row, 8] for row in ROWS], [*HEADER, "Block Num"]))
    assert tables["_kernels"][0]["block_dim"] == 8
    assert "other_counters" not in tables["_kernel_counters"][0]


def test_slices_are_numbered_on_and_filtered_by_device(tmp_path):
    paths = [tmp_path / f"op_summary_slice_{number}_20250101000000.csv" for number in (0, 1)]
    for path in paths:
        path.write_bytes(with_cell("Device_id", 5).encode())
    tables, _ = read(read_kernels, paths, device=4, as_tasks=False)
    assert [kernel["seq"] for kernel in tables["_kernels"]] == [2, 5]
    assert (peek_device(paths[0]), list_devices(paths)) == (5, [4, 5])


@pytest.mark.parametrize(
    ("name", "model_and_iteration"),
    [
        ("op_summary_0_3_9.csv", (3, 9)),
        ("op_summary_0_3_9_slice_1_20230101000000.csv", (3, 9)),
        ("op_summary_0_9.csv", (None, 9)),
        ("op_summary_0_20230101000000.csv", (None, None)),
        ("op_summary_slice_1_2.csv", (None, None)),
    ],
)
def test_an_old_file_has_its_model_and_iteration_in_its_name(load, name, model_and_iteration):
    tables, _ = load(text_of([row[2:] for row in ROWS], HEADER[2:]), name, device=0)
    kernel = tables["_kernels"][0]
    assert (kernel["model_id"], kernel["iteration_id"]) == model_and_iteration


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: CLEAN + "x" * (limits.LINE_BYTES + 1), "line 5 is over the limit"),
        (lambda: FIRST[:-1] + "".join(f",c{n}" for n in range(511)) + "\n", "513 distinct"),
        (lambda: FIRST[:-1] + "," * 100_000 + "\n", "columns; the limit"),
    ],
)
def test_a_file_past_a_limit_is_refused(load, make, cause):
    with pytest.raises(LimitError, match=cause):
        load(make())
