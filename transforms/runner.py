"""Make derived tables, each after its inputs."""

from collections.abc import Collection
from pathlib import Path

from rankhouse.schemas.bookkeeping import RUN_ASSIGNMENTS
from rankhouse.transforms.advisor import apply_rules
from rankhouse.transforms.engine import Engine
from rankhouse.transforms.recipes import recipes, table_sql
from rankhouse.transforms.runs import assign_runs


def derive(engine: Engine, names: Collection[str], folder: Path) -> dict[str, Path]:
    """Write the named tables into `folder`, and give the files of those that have rows."""
    written = {}
    for name, recipe in recipes(engine.settings).items():
        if name not in names:
            continue
        table = recipe.table
        engine.need(recipe.inputs)
        if name in table_sql():
            sql = table_sql()[name]
        else:
            rows = (
                assign_runs(engine)
                if table is RUN_ASSIGNMENTS
                else apply_rules(engine, table.stage)
            )
            engine.provide(table, rows)
            sql = f"SELECT * FROM {name}"
        path = folder / f"{name}.parquet"
        if engine.store(table, sql, path):
            written[name] = path
    return written
