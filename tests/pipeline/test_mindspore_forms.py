"""MindSpore's files, made by editing a generated PyTorch rank as MindSpore's source differs."""

import csv
import re
import shutil

import pytest
from support import edit, load, profiler_db, read_csv, rows

from rankhouse.synthetic import Cluster, write_cluster

OUTPUT = "ASCEND_PROFILER_OUTPUT"
FOUR_STEPS = Cluster(ranks=2, steps=4, layers=1)
UNSCHEDULED = Cluster(ranks=2, steps=1, first_step=0, layers=1)
COMMUNICATION_TABLES = ("CommAnalyzerTime", "CommAnalyzerBandwidth", "CommAnalyzerMatrix")


def write_both_forms(folder, cluster):
    """Write rank 0 as PyTorch does, and as MindSpore does, and return the two output folders."""
    pytorch = write_cluster(folder / "pytorch", cluster, form="text")[0] / OUTPUT
    database = write_cluster(folder / "db", cluster)[0]
    mindspore = shutil.copytree(pytorch.parent, folder / "mindspore/r_ascend_ms") / OUTPUT
    (mindspore.parent / "profiler_info_0.json").write_text("{}")
    (mindspore / "analysis.db").unlink(missing_ok=True)
    edit(
        shutil.copy(profiler_db(database), mindspore / "ascend_mindspore_profiler.db"),
        "DROP TABLE STEP_TIME; DROP TABLE PYTORCH_API; DROP TABLE CONNECTION_IDS;",
    )
    edit(
        shutil.copy(database / OUTPUT / "analysis.db", mindspore / "communication_analyzer.db"),
        "DROP TABLE StepTraceTime;"
        + "".join(f"ALTER TABLE {table} DROP COLUMN step;" for table in COMMUNICATION_TABLES),
    )
    return pytorch, mindspore


def drop_steps(output):
    kernels = read_csv(output / "kernel_details.csv")
    with (output / "kernel_details.csv").open("w", newline="") as file:
        titles = [title for title in kernels[0] if title != "Step Id"]
        writer = csv.DictWriter(file, titles, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(kernels)
    trace = output / "trace_view.json"
    trace.write_text(re.sub(r"ProfilerStep#\d+", "Run", trace.read_text()))


@pytest.fixture(scope="module")
def select(tmp_path_factory):
    scratch, root = tmp_path_factory.mktemp("forms"), tmp_path_factory.mktemp("jobs")

    def add(job, output, *without):
        ignored = shutil.ignore_patterns(*without)
        shutil.copytree(output.parent, root / job / output.parent.name, ignore=ignored)

    pytorch, mindspore = write_both_forms(scratch / "four", FOUR_STEPS)
    add("pytorch", pytorch)
    add("all", mindspore)
    add("no-trace", mindspore, "trace_view.json")
    add("no-kernel-csv", mindspore, "kernel_details.csv")
    add("only-the-step-csv", mindspore, "trace_view.json", "kernel_details.csv")
    add("databases", mindspore, "*.csv", "trace_view.json", "communication*.json")
    _, mindspore = write_both_forms(scratch / "one", UNSCHEDULED)
    add("marked-step-0", mindspore, "*.db")
    drop_steps(mindspore)
    add("unscheduled", mindspore, "*.db")
    load(root, scratch / "warehouse")

    def run(job, columns, table):
        query = f"SELECT {columns} FROM {table} WHERE job = ? ORDER BY ALL"
        return rows(scratch / "warehouse", query, job)

    return run


@pytest.mark.parametrize("job", ["all", "no-trace", "no-kernel-csv"])
def test_the_database_does_not_hide_the_steps_of_the_text_form(select, job):
    columns = "step, computing_ns, exposed_communication_ns, preparing_ns"
    ours, plain = (select(each, columns, "step_breakdown") for each in (job, "pytorch"))
    assert [row[0] for row in ours] == [10, 11, 12, 13]
    assert ours == [pytest.approx(row, abs=1000) for row in plain]
    assert select(job, "format, status", "captures") == [("db", "loaded")]


def test_steps_that_only_the_summary_has_are_reported(select):
    [(message,)] = select("only-the-step-csv", "message", "problems")
    assert "its step trace has 4 steps, but its database marks none" in message


def test_the_analysis_without_a_step_column_is_read(select):
    for table, columns in {
        "communication_ops": "name, vendor_wait_ns, vendor_transit_ns",
        "communication_bandwidth": "name, link_type, size_bytes",
    }.items():
        assert select("databases", columns, table) == select("pytorch", columns, table) != []
    assert select("databases", "message", "problems") == []


@pytest.mark.parametrize(("job", "step"), [("unscheduled", -1), ("marked-step-0", 0)])
def test_step_0_is_a_step_only_if_the_kernels_have_it(select, job, step):
    assert select(job, "DISTINCT step", "communication_bandwidth") == [(step,)]
    assert select(job, "step, preparing_ns > 0", "step_breakdown") == [(step, True)]


@pytest.mark.parametrize(
    ("folder", "component", "record_bytes"),
    [
        ("r_ascend_ms", "APP", 3_072_000),
        ("renamed", "MindSpore", 3_072_000),
        ("r_ascend_pt", "PTA", 3_145_728),
    ],
)
def test_an_mb_is_1000_kb_only_in_mindspores_memory_record(
    tmp_path, warehouse, folder, component, record_bytes
):
    output = tmp_path / "job" / folder / OUTPUT
    output.mkdir(parents=True)
    time = "1736408883000000.125"
    (output / "memory_record.csv").write_text(
        f"Component,Timestamp(us),Total Reserved(MB)\n{component},{time},3\n"
    )
    (output / "operator_memory.csv").write_text(
        f"Name,Size(KB),Allocation Time(us),Allocation Total Reserved(MB)\nAdd,1,{time},3\n"
    )
    load(output, warehouse)
    assert rows(warehouse, "SELECT reserved_bytes FROM memory_records") == [(record_bytes,)]
    assert rows(warehouse, "SELECT reserved_bytes FROM operator_memory") == [(3_145_728,)]
