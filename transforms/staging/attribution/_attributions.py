"""_attributions and _user_ranges: the host's place in the model's code, and the user's ranges."""

from collections.abc import Iterator
from functools import cache
from itertools import chain

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.transforms.attribution.nesting import Events
from rankhouse.transforms.attribution.places import DIRECTIONS, find_places
from rankhouse.transforms.engine.arrays import Rows, taken
from rankhouse.transforms.engine.session import Session

MAKES = ("_attributions", "_user_ranges")
IN_ORDER = ("_attributions",)
_BATCH_ROWS = 100_000


def compute(
    session: Session,
    _call_kinds: duckdb.DuckDBPyRelation,
    _stack_lines: duckdb.DuckDBPyRelation,
    _host_events: duckdb.DuckDBPyRelation,
) -> Iterator[tuple[str, pa.Table]]:
    lines = _stack_lines.select("line_key, source_line")
    known = _call_kinds.select("name_key AS key, name").union(lines).distinct().to_arrow_table()

    def text_of(hashes: Rows) -> pa.Array:
        distinct = pa.array(hashes).dictionary_encode()
        own = known["name"].take(pc.index_in(distinct.dictionary, known["key"])).combine_chunks()
        return taken(own, distinct.indices)

    batches = filter(len, _host_events.to_arrow_reader(_BATCH_ROWS))
    if (first := next(batches, None)) is None:
        return
    events = Events(chain([first], batches))
    places = find_places(events)
    paths = _paths(text_of(places.modules.names).to_pylist(), places.modules.parents.tolist())
    connection = events["connection_id"][places.points]
    attributions = {
        "capture_number": events["capture_number"][places.points],
        "connection_id": pa.array(connection, mask=connection < 0),
        "time_ns": events["start_ns"][places.points],
        "torch_op": text_of(places.torch_op),
        "module": taken(
            pa.array(paths, pa.string()), pa.array(places.module, mask=places.module < 0)
        ),
        "direction": taken(pa.array(DIRECTIONS, pa.string()), places.direction),
        "source_line": text_of(places.source_line),
    }
    yield "_attributions", pa.table(attributions)
    ranges = {name: events[name][places.ranges] for name in ("start_ns", "end_ns")}
    owners = {
        "capture": session.owners["capture"].take(events["capture_number"][places.ranges]),
        "name": text_of(events["name"][places.ranges]),
    }
    yield "_user_ranges", pa.table(owners | ranges)


def _paths(names: list[str], parents: list[int]) -> list[str]:
    @cache
    def path(module: int) -> str:
        own, parent = names[module].removeprefix("nn.Module: "), parents[module]
        return own if parent < 0 else f"{path(parent)}/{own}"

    return [path(module) for module in range(len(names))]
