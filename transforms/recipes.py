"""How each derived table is made, in what order, and a fingerprint that shows when that changes."""

import hashlib
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter

from rankhouse.schemas import TABLES
from rankhouse.schemas.bookkeeping import CAPTURE_RULE_RESULTS, RUN_ASSIGNMENTS, RUN_RULE_RESULTS
from rankhouse.schemas.model import Stage, Table
from rankhouse.transforms.rule import all_rules
from rankhouse.transforms.settings import Settings
from rankhouse.transforms.sql_text import read_sql, read_sql_folder, tables_read_by

# Raise this when the Python that assigns runs or applies rules changes its results.
_CODE_VERSION = 1
_FOLDERS = ("capture", "job", "views")


@dataclass(frozen=True)
class Recipe:
    table: Table
    inputs: frozenset[str]
    fingerprint: str  # of its SQL, its columns, the settings it reads and its inputs' recipes


@cache
def table_sql() -> dict[str, str]:
    return {name: sql for folder in _FOLDERS for name, sql in read_sql_folder(folder).items()}


def recipes(settings: Settings) -> dict[str, Recipe]:
    """Give every derived table's recipe, each after those of its inputs."""
    sources = dict(table_sql())
    inputs = {name: tables_read_by(sql) for name, sql in sources.items()}
    sources[RUN_ASSIGNMENTS.name] = ""
    inputs[RUN_ASSIGNMENTS.name] = {"_captures", "_extents", "_group_seats"}
    for results, basis in ((CAPTURE_RULE_RESULTS, "_captures"), (RUN_RULE_RESULTS, "captures")):
        rules = [rule for rule in all_rules(settings) if rule.stage is results.stage]
        sources[results.name] = "".join(rule.name + rule.sql for rule in rules)
        inputs[results.name] = {basis}.union(*(rule.inputs for rule in rules))

    macros = read_sql("macros.sql")
    made: dict[str, Recipe] = {}
    order = TopologicalSorter({name: sorted(inputs[name]) for name in sorted(inputs)})
    for name in order.static_order():
        table = TABLES[name]
        if table.stage is Stage.BASE:
            continue
        parts = (
            _CODE_VERSION,
            macros,
            sources[name],
            table.key,
            [(column.name, column.type) for column in table.stored_columns],
            [setting for setting in settings.variables().items() if setting[0] in sources[name]],
            [made[other].fingerprint for other in sorted(inputs[name]) if other in made],
        )
        fingerprint = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
        made[name] = Recipe(table, frozenset(inputs[name]), fingerprint)
    return made


def fingerprints(settings: Settings, stage: Stage) -> dict[str, str]:
    return {
        name: recipe.fingerprint
        for name, recipe in recipes(settings).items()
        if recipe.table.stage is stage
    }
