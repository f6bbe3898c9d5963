"""Compute derived tables and write them to Parquet."""

from collections.abc import Collection, Iterable, Mapping
from importlib import import_module
from pathlib import Path

import pyarrow as pa

from rankhouse.schemas import TABLES
from rankhouse.transforms.engine.advisor import apply_rules
from rankhouse.transforms.engine.definitions import ROOT, creation_order, definitions
from rankhouse.transforms.engine.graph import Graph
from rankhouse.transforms.engine.session import Session


def derive(session: Session, tables: Collection[str], folder: Path) -> dict[str, Path]:
    """Write the tables into `folder`, and return the files of those that have rows."""
    graph, written = Graph(session.settings), {}
    computed: dict[str, str | pa.Table] = {}
    in_order = graph.in_order(tables)
    helpers = [_helpers_of(graph.inputs(name)) for name in in_order]
    for done, name in enumerate(in_order, start=1):
        if name not in computed:
            session.need(graph.inputs(name))
            computed |= _rows(session, name)
        path = folder / f"{name}.parquet"
        if session.store(TABLES[name], computed.pop(name), path):
            written[name] = path
        session.drop_helpers(kept=set().union(*helpers[done:]))
    return written


def _helpers_of(inputs: Iterable[str]) -> set[str]:
    """Return all that must exist for these inputs, down to the stored tables."""
    needed: set[str] = set()
    for name in creation_order(inputs, needed):
        needed.add(name)
    return needed


def _rows(session: Session, name: str) -> Mapping[str, str | pa.Table]:
    """Return the rows of a table and of those made with it: as queries, or as Arrow tables."""
    if not (definition := definitions().get(name)):
        return {name: apply_rules(session, TABLES[name])}
    if definition.path.suffix == ".sql":
        return {name: definition.text}
    module = ".".join(definition.path.relative_to(ROOT).with_suffix("").parts)
    inputs = {
        each: session if each == "session" else session.relation(each) for each in definition.uses
    }
    parts = import_module(f"rankhouse.transforms.{module}").compute(**inputs)
    if definition.makes == (name,):
        parts = ((name, part) for part in parts)
    return session.spooled(parts, definition.makes)
