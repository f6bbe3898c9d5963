"""Let several small jobs share one pass, since planning its SQL takes longer than their rows do.

The SQL groups by capture or by run. So within a shared session no two jobs have a run of the same
number: the job's position among the session's jobs is in the number's high bits. Each table is
computed once, and then cut into a file for each job, with the true numbers.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rankhouse.sources.io.parquet import open_parquet
from rankhouse.transforms.engine.sql_text import literal

RUN_BITS = 32


def job_of_run(jobs: Sequence[str]) -> str:
    """Return the SQL that gives the job of the column `run`."""
    return f"[{', '.join(map(literal, jobs))}][(run >> {RUN_BITS}) + 1]"


def true_number(run: int) -> int:
    return run % (1 << RUN_BITS)


def cut_by_job(
    files: Mapping[str, Path], folders: Mapping[str, Path]
) -> dict[str, dict[str, Path]]:
    """Write each job's rows into its folder, and return the files by job and table.

    The rows of one job must be adjacent.
    """
    written: dict[str, dict[str, Path]] = {job: {} for job in folders}
    for name, path in files.items():
        with path.open("rb") as stream:
            rows = pq.ParquetFile(stream).read(use_threads=False)
        if "run" in rows.column_names:
            numbers = pc.bit_wise_and(rows["run"], pa.scalar(2**RUN_BITS - 1))
            rows = rows.set_column(rows.column_names.index("run"), "run", numbers)
        stretches, first = pc.run_end_encode(rows["job"].combine_chunks()), 0
        for job, last in zip(
            stretches.values.to_pylist(), stretches.run_ends.to_pylist(), strict=True
        ):
            written[job][name] = folders[job] / path.name
            own = rows.slice(first, last - first)
            with open_parquet(written[job][name], own, are_all=True) as file:
                file.write_table(own)
            first = last
    return written
