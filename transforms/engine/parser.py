"""Ask DuckDB's parser which names a query depends on."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import duckdb

from rankhouse.sources.io.duck import connect_offline
from rankhouse.transforms.engine.sql_text import literal


@cache
def names_used_by(query: str) -> frozenset[str]:
    """Return the tables, functions and variables in a SELECT; none if it does not parse.

    A CTE hides a table of its name. A name passed to a table function counts, since a macro such
    as `idle_during('steps')` reads that table.
    """
    serialize = (
        f"SELECT json_serialize_sql({literal(query)}, skip_null := true, skip_empty := true)"
    )
    with _connection().cursor() as cursor:
        ((tree,),) = cursor.execute(serialize).fetchall()
    return frozenset(_names(json.loads(tree), ctes=frozenset()))


@cache
def _connection() -> duckdb.DuckDBPyConnection:
    return connect_offline(threads=1)


def _names(node: Any, ctes: frozenset[str]) -> Iterator[str]:
    if isinstance(node, dict):
        for cte in node.pop("cte_map", {}).get("map", ()):
            yield from _names(cte["value"], ctes)
            ctes |= {cte["key"].lower()}
        if kind := node.get("type"):
            if kind == "RECURSIVE_CTE_NODE":
                ctes |= {node["cte_name"].lower()}
            elif kind == "BASE_TABLE":
                if (name := node["table_name"].lower()) not in ctes or "schema_name" in node:
                    yield name
            elif kind == "TABLE_FUNCTION":
                yield from _argument_names(node["function"]) - ctes
            elif kind == "FUNCTION":
                yield (name := node["function_name"].lower())
                if name == "getvariable":
                    yield from _argument_names(node)
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list):
            yield from _names(child, ctes)


def _argument_names(call: dict[str, Any]) -> set[str]:
    """Return the arguments that are strings or bare names. Those of `query` are themselves SQL."""
    values = [argument["expression"] for argument in call.get("arguments", ())]
    texts = {value.get("literal", {}).get("text", "") for value in values}
    if call.get("function_name") == "query":
        return {name for text in texts for name in names_used_by(text)}
    texts |= {value["column_names"][-1] for value in values if "column_names" in value}
    return {text.lower() for text in texts}
