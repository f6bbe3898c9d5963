"""Wide rows that wait on disk, to be picked by their ids."""

from collections.abc import Callable, Sequence
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from rankhouse.transforms.engine.arrays import Rows, taken

_BATCH_ROWS = 2**16


class Stash:
    """Memory holds only the ids, which are whole numbers, and a few batches of rows."""

    def __init__(self, ids: Sequence[Rows], read_batch: Callable[[int], pa.RecordBatch]) -> None:
        """Take the ids of each batch, and a function that reads a batch by its number."""
        self._read_batch = read_batch
        self._batch_starts = np.cumsum([0, *map(len, ids)])
        all_ids = np.concatenate(ids or [np.empty(0, np.int64)])
        self._order = np.argsort(all_ids, kind="stable")
        self._sorted_ids = all_ids[self._order]

    def pick(self, ids: pa.Array) -> dict[str, pa.Array]:
        """Return the row of each id, without the columns that are all NULL.

        An id is NULL, or that of exactly one row.
        """
        if ids.null_count == len(ids):
            return {}
        distinct = ids.dictionary_encode()
        places = self._order[np.searchsorted(self._sorted_ids, distinct.dictionary.to_numpy())]
        as_stored = np.argsort(places, kind="stable")
        rows = self._rows_at(places[as_stored])
        row_of_id = pa.array(np.argsort(as_stored, kind="stable")).take(distinct.indices)
        return {
            name: taken(column, row_of_id)
            for name, column in zip(rows.column_names, rows.columns, strict=True)
            if column.null_count < len(column)
        }

    def _rows_at(self, sorted_places: Rows) -> pa.RecordBatch:
        bounds, parts = np.searchsorted(sorted_places, self._batch_starts), []
        for number in np.flatnonzero(np.diff(bounds)).tolist():
            own = sorted_places[bounds[number] : bounds[number + 1]] - self._batch_starts[number]
            batch, is_stretch = self._read_batch(number), own[-1] - own[0] + 1 == len(own)
            parts.append(batch.slice(own[0], len(own)) if is_stretch else batch.take(own))
        return pa.concat_batches(parts)


def stash_query(rows: duckdb.DuckDBPyRelation, id_column: str, path: Path) -> Stash:
    """Write the rows uncompressed, so that they can be picked in any order at little cost."""
    reader, ids = rows.to_arrow_reader(_BATCH_ROWS), []
    with pa.ipc.new_file(str(path), reader.schema) as file:
        for batch in reader:
            ids.append(batch[id_column].to_numpy().copy())
            file.write_batch(batch)
    return Stash(ids, lambda number: pa.ipc.open_file(pa.memory_map(str(path))).get_batch(number))
