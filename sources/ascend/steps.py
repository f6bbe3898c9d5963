"""Make the files of one capture agree on its steps, as MindSpore's do not."""

from collections.abc import Iterable
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas import raw, recorded
from rankhouse.sources.ascend.names import NO_ID, NO_STEP
from rankhouse.sources.ascend.open_files import OpenFiles
from rankhouse.sources.ascend.roles import Role
from rankhouse.sources.ascend.text.kernels import kernel_steps
from rankhouse.sources.ascend.text.trace_links import SLACK_NS
from rankhouse.sources.batches import Batch, Batches, batches_of_records


def without_false_step(files: OpenFiles, summaries: Iterable[Batch]) -> Batches:
    """Pass on a summary's rows. MindSpore calls a whole capture without step marks step 0."""
    batches, held = iter(summaries), []
    for batch in batches:
        held.append(batch)
        if pc.not_equal(batch.columns["step"], 0).true_count:
            break
    else:
        if held and _is_unmarked(files):
            held = [Batch(b.table, b.columns, step=pa.repeat(NO_STEP, b.length)) for b in held]
    yield from held
    yield from batches


def _is_unmarked(files: OpenFiles) -> bool:
    source = files.source
    if files.unified_has("STEP_TIME"):
        return False
    if any(map(len, kernel_steps(source.files.get(Role.KERNEL_CSV, ()), source.device_id))):
        return False
    if source.has(Role.TRACE):
        return not files.trace.has(recorded.STEPS)
    return source.has(Role.KERNEL_CSV) or files.facts.framework == "mindspore"


def read_steps_in_csv(files: OpenFiles) -> Batches:
    """Read when the device began each step, for a database that has the kernels but no steps."""
    starts: dict[int, int] = {}
    last_ns = 0
    for frame in kernel_steps(files.source.files[Role.KERNEL_CSV], files.source.device_id):
        for step, start_ns in frame.iter_rows():
            starts[step] = min(start_ns, starts.get(step, start_ns))
            last_ns = max(last_ns, start_ns)
    if not starts:
        return
    # The two files may round an instant differently.
    steps = sorted(starts, key=starts.__getitem__)
    edges = [starts[step] - SLACK_NS for step in steps] + [last_ns + SLACK_NS]
    in_tasks = files.unified.select("TASK", "modelId", tail="GROUP BY 1")
    models = {None} | {model for (model,) in in_tasks if model not in (-1, NO_ID)}
    rows = [
        {"model_id": model, "iteration_id": step, "start_ns": start_ns, "end_ns": end_ns}
        for model in models
        for step, (start_ns, end_ns) in zip(steps, pairwise(edges), strict=True)
    ]
    yield from batches_of_records(raw.ITERATIONS, rows)
