"""No damage to a text file makes its reader raise anything but a SourceError."""

import random
import re
from contextlib import suppress
from functools import partial

import pytest
from support.readers import read

from rankhouse.schemas import raw
from rankhouse.sources.ascend.framework import communication_json as communication
from rankhouse.sources.ascend.framework import memory_csv as memory
from rankhouse.sources.ascend.framework.trace import open_trace
from rankhouse.sources.ascend.minddata import queues as minddata
from rankhouse.sources.ascend.msprof.task_time_csv import read_task_time
from rankhouse.sources.ascend.text import statistics
from rankhouse.sources.ascend.text.devices import peek_device
from rankhouse.sources.ascend.text.kernels import read_kernels
from rankhouse.sources.io.errors import SourceError
from rankhouse.synthetic import Cluster, write_cluster

ROUNDS = 12
SPLINTERS = [
    *(bytes([byte]) for byte in b'",;\t\r\n\0\xff\xb5-.e[]{}\\ '),
    *(b"", b"N/A", b"NaN", b"null", b"-1", b"1e999", b"1,234", b"9" * 19, b"9" * 40, b"[]", b"{}"),
    *(b'""', b'"\\ud800"', b"true", "\ufeff".encode(), "٣".encode(), "²".encode()),
]
WRITTEN_HERE = {
    "task_time.csv": "Device_id,kernel_name,kernel_type,stream_id,task_id,task_time(us),"
    "task_start(us),task_stop(us)\n"
    + "0,Add,AI_CORE,2,3,0.02,1713738245240693.270\t,1713738245240693.290\t\n"
    * 3,
    "queue.txt": "0 1 1 4 10\n0 2 1 4 10\n1 64 1 0 10\n",
    "get_next.txt": "GetNext_dequeue_wait 154907895305 154907895306 3\n" * 3,
}


def of_one_slice(reader, path, notes, **options):
    peek_device(path)
    return reader([path], notes, device=0, **options)


def read_trace(path, notes):
    with open_trace(path, notes, scratch=path.parent, memory_bytes=2**27) as trace:
        for part in (trace.host(), trace.rows(raw.TASKS), trace.rows(raw.KERNELS), trace.pieces()):
            yield from part


READERS = {
    "kernel_details.csv": partial(of_one_slice, read_kernels, as_tasks=True),
    "task_time.csv": partial(of_one_slice, read_task_time),
    "api_statistic.csv": partial(of_one_slice, statistics.read_api_statistic),
    "step_trace_time.csv": statistics.read_step_trace,
    "memory_record.csv": memory.read_memory_record,
    "operator_memory.csv": memory.read_operator_memory,
    "npu_module_mem.csv": memory.read_module_memory,
    "communication.json": communication.read_communication,
    "communication_matrix.json": communication.read_communication_matrix,
    "queue.txt": minddata.read_queue,
    "get_next.txt": minddata.read_get_next,
    "trace_view.json": read_trace,
}


def mutated(content, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(content) + 1)
        end = rng.choice([at, at + 1, at + 40, len(content)])
        # Replacing a whole value keeps the syntax, so the damage reaches further in.
        if rng.random() < 0.6 and (value := re.compile(rb'"[^"]*"|[\d.]+').search(content, at)):
            at, end = value.span()
        content = content[:at] + rng.choice(SPLINTERS) + content[end:]
    return content


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    cluster = Cluster(ranks=2, steps=1, layers=1)
    capture, _ = write_cluster(tmp_path_factory.mktemp("job"), cluster, form="text")
    files = {name: content.encode() for name, content in WRITTEN_HERE.items()}
    for path in (capture / "ASCEND_PROFILER_OUTPUT").iterdir():
        files[path.name] = b"".join(path.read_bytes().splitlines(keepends=True)[:5])
    return files


@pytest.mark.parametrize("name", READERS)
def test_no_mutation_causes_a_traceback(tmp_path, originals, name):
    path = tmp_path / name
    for seed in range(ROUNDS):
        path.write_bytes(mutated(originals[name], random.Random(f"{name} {seed}")))
        with suppress(SourceError):
            read(READERS[name], path)
