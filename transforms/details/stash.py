"""Wide rows that wait on disk, to be picked by their ids."""

from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from rankhouse.transforms.engine.arrays import Rows, taken

_BATCH_ROWS = 2**16


class Stash:
    """Memory holds only the ids, which are whole numbers, and the rows that were last picked."""

    def __init__(self, rows: duckdb.DuckDBPyRelation, id_column: str, path: Path) -> None:
        self._path, ids = str(path), []
        reader = rows.to_arrow_reader(_BATCH_ROWS)
        schema = reader.schema.remove(reader.schema.get_field_index(id_column))
        with pa.ipc.new_file(self._path, schema) as file:
            for batch in reader:
                ids.append(batch[id_column].to_numpy())
                file.write_batch(batch.drop_columns([id_column]))
        self._batch_starts = np.cumsum([0, *map(len, ids)])
        all_ids = np.concatenate(ids or [np.empty(0, np.int64)])
        self._order = np.argsort(all_ids, kind="stable")
        self._sorted_ids = all_ids[self._order]

    def pick(self, ids: pa.Array) -> dict[str, pa.Array]:
        """Return the row of each id, by column. Where an id is NULL, so is its row."""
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
        bounds = np.searchsorted(sorted_places, self._batch_starts)
        with pa.memory_map(self._path) as mapped:
            file = pa.ipc.open_file(mapped)
            parts = [
                file.get_batch(number).take(
                    sorted_places[bounds[number] : bounds[number + 1]] - self._batch_starts[number]
                )
                for number in np.flatnonzero(np.diff(bounds))
            ]
        return pa.concat_batches(parts)
