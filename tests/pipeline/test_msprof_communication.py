"""Communication ops in msprof's `sqlite/` folders, and the files there that are passed over."""

import pytest
from support.prof_folders import (
    BEGIN_MONOTONIC_NS,
    BEGIN_NS,
    Cases,
    kernel,
    task,
    write_device,
    write_table,
)

CASES = Cases()
given = CASES.given
GROUP = "11978775601474615868"
WARM_UP, SECOND = "hcom_allReduce_AicpuKernel_868_-1_1", "hcom_allReduce_AicpuKernel_868_0_1"
_PIECE = (
    "hccl_name TEXT, group_name TEXT, model_id INTEGER, timestamp NUMERIC, duration REAL, "
    "is_master INTEGER, local_rank INTEGER, remote_rank INTEGER, transport_type TEXT, "
    "size INTEGER, link_type TEXT"
)
_OP = "op_name TEXT, op_type TEXT, data_type TEXT, count NUMERIC, connection_id INTEGER"


def piece(op, kind, start, length, is_master=1, link="HCCS_SW", source=0):
    launch = 7 if op == WARM_UP else 8
    return {
        "op_name": op,
        "hccl_name": kind,
        "group_name": GROUP,
        "timestamp": BEGIN_MONOTONIC_NS + start,
        "duration": length,
        "link_type": link,
        "source": source,
        "is_master": is_master,
    } | {"connection_id": launch, "op_id": launch, "iter_id": 1, "size": 64, "remote_rank": 1}


def op(name, launch, start, end):
    traits = {"op_type": "hcom_allReduce_", "data_type": "FP32", "count": 16, "iter_id": 1}
    times = {"start": BEGIN_MONOTONIC_NS + start, "end": BEGIN_MONOTONIC_NS + end}
    return {"op_name": name, "connection_id": launch, "group_name": GROUP} | traits | times


PIECES = [
    piece(WARM_UP, "Memcpy", 100, 50),
    piece(SECOND, "Notify_Wait", 300, 20),
    piece(SECOND, "RDMASend", 320, 80, link="ROCE"),
    piece(SECOND, "Memcpy", 390, 60, is_master=0),  # on another stream, it does not lengthen the op
]
CPU_PIECES = [piece(SECOND, "Reduce_Inline", 330, 5), piece(SECOND, "Memcpy", 340, 5, source=1)]
OPS = [op(WARM_UP, 7, 100, 150), op(SECOND, 8, 300, 400)]


def write_tasks(folder, rank):
    described = [kernel(1, "Add"), kernel(2, "hcom_allReduce_", core="COMMUNICATION")]
    tasks = [task(1, 0, 100), task(2, 100, 50)]
    return write_device(folder, rank, AscendTask=tasks, TaskInfo=described)


def with_communication(piece_link, op_columns):
    def build(folder, rank):
        database = write_tasks(folder, rank) / "sqlite/hccl_single_device.db"
        columns = f"{_PIECE}, {piece_link}"
        write_table(database, "HCCLTaskSingleDevice", columns, PIECES)
        write_table(database, "KfcTask", f"{columns}, source INTEGER", CPU_PIECES)
        write_table(database, "HCCLOpSingleDevice", op_columns, OPS)
        names = [{"hash_key": GROUP, "hash_value": "group_name_3"}]
        hashes = folder / "host/sqlite/ge_hash.db"
        write_table(hashes, "GeHashInfo", "hash_key TEXT, hash_value TEXT", names)

    return build


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    return CASES.load(tmp_path_factory.mktemp("communication"))


@pytest.fixture
def case(loaded, request):
    return loaded[request.node.name]


def check_ops_and_pieces(case):
    columns = f"name, start_ns - {BEGIN_NS}, duration_ns, size_bytes, group_name, group_hash"
    assert case.select(columns, "communication_ops") == [
        (WARM_UP, 100, 50, 64, "group_name_3", GROUP),
        (SECOND, 300, 100, 64, "group_name_3", GROUP),
    ]
    columns = f"start_ns - {BEGIN_NS}, op_id, piece_type, link_type"
    assert case.select(columns, "communication_pieces") == [
        (100, 0, "Memcpy", "HCCS_SW"),
        (300, 1, "Notify_Wait", "HCCS_SW"),
        (320, 1, "RDMASend", "RDMA"),
        (330, 1, "Reduce_Inline", "HCCS_SW"),
        (390, 1, "Memcpy", "HCCS_SW"),
    ]
    parts = "computing_ns, exposed_communication_ns, free_ns"
    assert case.select(parts, "step_breakdown") == [(100, 150, 150)]
    assert case.select("status", "captures") == [("loaded",)]


@given(with_communication("op_name TEXT, connection_id INTEGER", _OP))
def test_an_op_lasts_as_long_as_its_pieces_on_the_main_stream(case):
    check_ops_and_pieces(case)


@given(
    with_communication(
        "op_id INTEGER, iter_id INTEGER",
        f"{_OP}, group_name TEXT, iter_id INTEGER, start NUMERIC, end NUMERIC",
    )
)
def test_newer_releases_time_the_op_itself(case):
    check_ops_and_pieces(case)


@given(write_tasks)
def test_communication_without_its_ops_is_a_loss(case):
    assert "has no hccl_single_device.db" in case.problems
    assert case.select("status", "captures") == [("partial",)]


def with_other_exports(folder, rank):
    write_device(folder, rank, AscendTask=[task(1)], TaskInfo=[kernel(1, "Add")])
    (output := folder / "mindstudio_profiler_output").mkdir()
    for kind in ("hbm", "roce", "op_statistic"):
        (output / f"{kind}_20250101000000.csv").write_text("Device_id\n0\n")
    (output / "msprof_20250101000000.json").write_text("[]")


@given(with_other_exports)
def test_files_that_are_passed_over_are_named_unless_they_repeat_what_was_read(case):
    assert "hbm_20250101000000.csv" in case.problems and "roce_2025" in case.problems
    assert "op_statistic" not in case.problems and "msprof_2025" not in case.problems
    assert case.select("status", "captures") == [("loaded",)]
