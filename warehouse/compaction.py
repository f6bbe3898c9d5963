"""Copy rows into fewer files: a job's batches into one, and many jobs' small tables into a pack."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rankhouse.schemas import PUBLIC_TABLES, TABLES
from rankhouse.schemas.model import Table
from rankhouse.sources.io.duck import connect_bounded, true_errors
from rankhouse.transforms.engine.definitions import built_in_version
from rankhouse.transforms.engine.sql_text import cast, copy_to_parquet, select_files
from rankhouse.warehouse.files import StoredFile, seal, sync_folders
from rankhouse.warehouse.layout import new_pack_path, new_path
from rankhouse.warehouse.manifest import FileSet, Job, table_files
from rankhouse.warehouse.packs import run_lookup, select_packs, small_tables, with_run
from rankhouse.warehouse.state import Pack

# A query for one job decodes a whole row group, and reads the statistics of all of them.
_PACK_ROW_GROUP_ROWS = 65_536


@dataclass(frozen=True)
class Compactor:
    root: Path
    attempt: str
    spill: Path
    memory_bytes: int

    def merge_batches(self, job: str, batches: Sequence[FileSet]) -> FileSet:
        """Write batches with equal fingerprints as one, leaving out their superseded rows."""
        queries = {
            TABLES[name]: select_files(TABLES[name], files)
            for name, files in table_files(self.root, batches).items()
        }
        shortages = filter(None, (batch.too_little_memory for batch in batches))
        return FileSet(
            self._write(new_path(job, "batch", self.attempt), queries),
            batches[0].fingerprints,
            tuple(capture for batch in batches for capture in batch.captures),
            too_little_memory=min(shortages, default=None),
        )

    def write_pack(
        self, members: Mapping[str, int], unpacked: Sequence[Job], old_packs: Sequence[Pack]
    ) -> Pack:
        """Write a pack of these members. Those that are not `unpacked` come from the old packs.

        The new rows follow the old. Sorting them all by job would need memory that grows with them.
        """
        unpacked = sorted(unpacked, key=lambda job: job.name)
        repacked = [name for pack in old_packs for name in pack.jobs if name in members]
        own_files = table_files(self.root, (each for job in unpacked for each in _small_files(job)))
        queries = {}
        for table in PUBLIC_TABLES:
            parts = select_packs(self.root, table, old_packs, repacked)
            if table.name in own_files:
                parts.append(with_run(table, select_files(table, own_files[table.name])))
            if parts:
                queries[table.with_stored_run()] = " UNION ALL BY NAME ".join(parts)
        runs = {key: job.runs[key] for job in unpacked for key in job.captures}
        files = self._write(new_pack_path(self.attempt), queries, _PACK_ROW_GROUP_ROWS, runs)
        return Pack(files, built_in_version(), dict(members))

    def _write(
        self,
        folder: str,
        queries: Mapping[Table, str],
        group_rows: int | None = None,
        runs: Mapping[str, int] = {},
    ) -> dict[str, StoredFile]:
        """Store each table that has rows. The queries may look up `runs` with `_run_of`."""
        (self.root / folder).mkdir(parents=True)
        files = {}
        with true_errors(), connect_bounded(self.spill, self.memory_bytes) as db:
            db.execute("SET enable_external_file_cache = false")
            for statement in run_lookup(runs):
                db.execute(statement)
            for table, rows in queries.items():
                path = self.root / folder / f"{table.name}.parquet"
                query = f"SELECT {cast(table.stored_columns)} FROM ({rows})"
                if db.execute(copy_to_parquet(table, query, path, group_rows)).fetchall() == [(0,)]:
                    path.unlink()
                else:
                    files[table.name] = seal(self.root, path)
        sync_folders(self.root, folder)
        return files


def _small_files(job: Job) -> Iterator[FileSet]:
    small = small_tables(job)
    for each in job.file_sets:
        yield replace(each, files={name: f for name, f in each.files.items() if name in small})
