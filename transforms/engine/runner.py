"""Compute derived tables and write them to Parquet."""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path

import pyarrow as pa

from rankhouse.schemas import TABLES
from rankhouse.transforms.engine.advisor import apply_rules
from rankhouse.transforms.engine.definitions import ROOT, definitions
from rankhouse.transforms.engine.graph import Graph
from rankhouse.transforms.engine.session import Session


def derive(session: Session, tables: Collection[str], folder: Path) -> dict[str, Path]:
    """Write the tables into `folder`, and return the files of those that have rows."""
    graph, written = Graph(session.settings), {}
    for name in graph.in_order(tables):
        session.need(graph.inputs(name))
        path = folder / f"{name}.parquet"
        if session.store(TABLES[name], _rows(session, name), path):
            written[name] = path
    return written


def _rows(session: Session, name: str) -> str | pa.Table:
    """Return a table's rows: as the query that selects them, or as computed by Python."""
    if not (definition := definitions().get(name)):
        return apply_rules(session, TABLES[name])
    if definition.path.suffix == ".sql":
        return definition.text
    module = ".".join(definition.path.relative_to(ROOT).with_suffix("").parts)
    inputs = {table: session.relation(table) for table in definition.uses}
    return session.spooled(import_module(f"rankhouse.transforms.{module}").compute(**inputs), name)
