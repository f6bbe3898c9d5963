"""_attributions and _user_ranges: the host's place in the model's code, and the user's ranges."""

from collections.abc import Iterator
from functools import cache

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.transforms.attribution.places import DIRECTIONS, find_places, find_ranges
from rankhouse.transforms.engine.arrays import Rows, groups_of

MAKES = ("_attributions", "_user_ranges")


def compute(
    _captures: duckdb.DuckDBPyRelation,
    _call_kinds: duckdb.DuckDBPyRelation,
    _stack_lines: duckdb.DuckDBPyRelation,
    _host_events: duckdb.DuckDBPyRelation,
) -> Iterator[tuple[str, pa.Table]]:
    captures = dict(_captures.select("hash(capture), capture").fetchall())
    texts = _call_kinds.select("name").union(_stack_lines.select("source_line")).distinct()
    known = texts.select("hash(name) AS key, name").to_arrow_table()

    def text_of(hashes: Rows) -> pa.Array:
        return known["name"].take(pc.index_in(hashes, known["key"])).combine_chunks()

    for events in groups_of(_host_events, ["capture_key"], []):
        capture = captures[int(events["capture_key"][0])]
        places, ranges = find_places(events), find_ranges(events)
        paths = _paths(text_of(places.modules.names).to_pylist(), places.modules.parents.tolist())
        connection = places.points["connection_id"]
        attributions = {
            "capture": pa.repeat(capture, len(connection)),
            "connection_id": pa.array(connection, mask=connection < 0),
            "time_ns": places.points["start_ns"],
            "torch_op": text_of(places.torch_op),
            "module": pa.array(paths, pa.string()).take(
                pa.array(places.module, mask=places.module < 0)
            ),
            "direction": pa.array(DIRECTIONS, pa.string()).take(places.direction),
            "source_line": text_of(places.source_line),
        }
        yield "_attributions", pa.table(attributions)
        spans = {name: ranges[name] for name in ("start_ns", "end_ns")}
        owners = {"capture": pa.repeat(capture, len(ranges)), "name": text_of(ranges["name"])}
        yield "_user_ranges", pa.table(owners | spans)


def _paths(names: list[str], parents: list[int]) -> list[str]:
    @cache
    def path(module: int) -> str:
        own, parent = names[module].removeprefix("nn.Module: "), parents[module]
        return own if parent < 0 else f"{path(parent)}/{own}"

    return [path(module) for module in range(len(names))]
