"""Write the rows of a derived table to Parquet: with its job and rank, its types and its order."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rankhouse.schemas import TABLES
from rankhouse.schemas.model import Grain, Table
from rankhouse.sources.io.parquet import TableWriter, conformed
from rankhouse.transforms.engine.arrays import taken
from rankhouse.transforms.engine.session import CAPTURE_ORDER, Session
from rankhouse.transforms.engine.sharing import RUN_BITS, job_of_run
from rankhouse.transforms.engine.sql_text import cast, copy_to_parquet, file_list


def store_query(session: Session, table: Table, rows: str, path: Path) -> None:
    """Write a query's rows. Without any, this leaves no file.

    They name their capture, run or job, as the table's grain says.
    """
    if table.grain is Grain.CAPTURE:
        own = f"SELECT COLUMNS(lambda name: name NOT IN ('job', 'rank')) FROM (\n{rows}\n)"
        source, order = f"({own}) JOIN {CAPTURE_ORDER} USING (capture)", ["capture_number"]
    elif table.grain is Grain.RUN:
        own = f"COLUMNS(lambda name: name != 'job') FROM (\n{rows}\n)"
        source, order = f"(SELECT {job_of_run(session.jobs)} AS job, {own})", ["run"]
    else:
        source, order = f"(\n{rows}\n)", ["job"]
    keys = ", ".join(f'"{name}"' for name in [*order, *table.key])
    in_order = f"SELECT {cast(table.stored_columns)} FROM {source} ORDER BY {keys}"
    if session.execute(copy_to_parquet(table, in_order, path)).fetchall() == [(0,)]:
        path.unlink()


def store_parts(
    session: Session,
    parts: Iterable[tuple[str, pa.Table]],
    paths: Mapping[str, Path],
    in_order: Collection[str],
) -> None:
    """Write the parts that a Python transform yields, of the tables that are in `paths`.

    A table that comes `in_order` is written at once. If it is per capture, its parts have
    `capture_number`. The others wait in a temporary file to be sorted, because the parts may come
    from a query that is still running, which another query would end.
    """
    owners = session.owners
    spools: dict[str, pq.ParquetWriter] = {}
    with ExitStack() as stack:
        writers = {
            name: stack.enter_context(closing(TableWriter(path, in_background=session.threads > 1)))
            for name, path in paths.items()
            if name in in_order
        }
        for name, part in parts:
            if name in writers:
                columns = dict(zip(part.column_names, part.columns, strict=True))
                if TABLES[name].grain is Grain.CAPTURE:
                    number = part["capture_number"].combine_chunks()
                    columns |= {key: taken(column, number) for key, column in owners.items()}
                else:
                    position = pc.shift_right(part["run"], RUN_BITS).combine_chunks()
                    columns["job"] = taken(pa.array(session.jobs), position)
                writers[name].add(conformed(TABLES[name], columns, len(part)))
            elif name in paths:
                if name not in spools:
                    spool = pq.ParquetWriter(session.scratch / f"{name}.spooled", part.schema)
                    spools[name] = stack.enter_context(spool)
                spools[name].write_table(part)
    for name, spool in spools.items():
        rows = f"FROM read_parquet({file_list([spool.where])}, hive_partitioning = false)"
        store_query(session, TABLES[name], rows, paths[name])
