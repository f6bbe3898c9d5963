"""A small warehouse of generated profiles, as release 7f628e0 wrote it, and what it held.

To write the archive again, run this file with that release installed. It needs to create the
folders /profiles and /warehouse, so that the archive holds no path of your machine.
"""

import hashlib
import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import rankhouse
from rankhouse.synthetic import Cluster, write_cluster, write_data_pipeline, write_msprof_cluster

ARCHIVE = Path(__file__).with_name("warehouse-7f628e0.tar.xz")
OWN_RULE = """-- scope: run
SELECT run, count(*) AS evidence FROM step_breakdown JOIN captures USING (capture) GROUP BY run
"""
# These tables have gained rows since. The query gives those that the release had.
AS_RELEASED = {
    "steps": "FROM steps WHERE source = 'marked'",
    "repeat_stragglers": "FROM repeat_stragglers WHERE host_id IS NOT NULL",
    "idle_gaps": "FROM idle_gaps WHERE part = 'free'",
    "idle_time": """
        SELECT job, run, rank, capture, step, cause, count(*) AS gaps, sum(duration_ns) AS total_ns,
            arg_max(event, (duration_ns, start_ns)) AS longest_event
        FROM idle_gaps SEMI JOIN idle_time USING (capture, step, cause)
        WHERE part = 'free'
        GROUP BY ALL""",
}


def content(warehouse, columns=None):
    """Return the columns, row count and digest of each table, or of the given columns of each."""
    tables = {}
    with closing(rankhouse.connect(warehouse)) as db:
        for table in columns or [name for (name,) in db.sql("SHOW TABLES").fetchall()]:
            names = columns[table] if columns else db.table(table).columns
            source = db.sql((columns and AS_RELEASED.get(table)) or f"FROM {table}")
            rows = source.select(*(f'"{name}"' for name in names)).fetchall()
            lines = sorted(
                repr([f"{cell:.9g}" if isinstance(cell, float) else cell for cell in row])
                for row in rows
            )
            tables[table] = [names, len(rows), hashlib.sha256("".join(lines).encode()).hexdigest()]
    return tables


def unpack(warehouse):
    """Unpack the archive into a folder named `warehouse`, as if it had been written there."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(warehouse.parent, filter="data")
    state = json.loads((warehouse / "warehouse.json").read_text())
    (warehouse / "warehouse.json").write_text(json.dumps(state | {"root": str(warehouse)}))


def write(profiles, warehouse):
    pair = Cluster(ranks=2, steps=1, layers=1, slow_compute={1: 1.5})
    reloaded, _ = write_cluster(profiles / "nightly/first", pair)
    later = replace(pair, start_ns=pair.start_ns + 3600 * 10**9)
    _, broken = write_cluster(profiles / "nightly/second", later, "text")
    (broken / "ASCEND_PROFILER_OUTPUT/communication.json").write_text("{")
    write_data_pipeline(profiles / "input", ranks=1, starved=(0,))
    write_msprof_cluster(profiles / "fops", ranks=1, iterations=2, kernels_per_iteration=5)
    (profiles / "rules").mkdir()
    (profiles / "rules/own.sql").write_text(OWN_RULE)
    options = {"job_depth": 1, "workers": 1, "rules": profiles / "rules", "prefect": False}
    rankhouse.ingest(profiles, warehouse, **options)
    with closing(sqlite3.connect(next(reloaded.glob("*/ascend_*.db")))) as db:
        db.executescript("UPDATE STEP_TIME SET endNs = endNs + 1000")
    rankhouse.ingest(profiles, warehouse, **options)

    (warehouse / "content.json").write_text(json.dumps(content(warehouse)))
    (warehouse / "lock").unlink()  # it names the host
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        archive.add(warehouse, "warehouse")


if __name__ == "__main__":
    folders = Path("/profiles"), Path("/warehouse")
    for folder in folders:
        folder.mkdir()
    write(*folders)
    for folder in folders:
        shutil.rmtree(folder)
