"""Which tables depend on which: the order to make them in, and when each must be made again."""

from collections.abc import Collection
from graphlib import TopologicalSorter

from rankhouse.schemas import TABLES
from rankhouse.schemas.model import Stage
from rankhouse.transforms.engine.definitions import (
    ADVISOR_FILES,
    ADVISOR_INPUTS,
    definitions,
    digest,
    known,
)
from rankhouse.transforms.engine.rule import SCOPES, all_rules
from rankhouse.transforms.engine.settings import Settings


class Graph:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._fingerprints: dict[str, str] = {}

    def fingerprints(self, stage: Stage) -> dict[str, str]:
        """Return the fingerprint of each table of this stage."""
        return {name: self._fingerprint(name) for name in TABLES if TABLES[name].stage is stage}

    def in_order(self, tables: Collection[str]) -> list[str]:
        """Sort tables so that each comes after those that it reads, directly or not."""
        inputs, unseen = {}, sorted(tables)
        while unseen:
            if (name := unseen.pop()) not in inputs:
                inputs[name] = self.inputs(name)
                unseen += inputs[name]
        return [name for name in TopologicalSorter(inputs).static_order() if name in tables]

    def inputs(self, name: str) -> list[str]:
        return known(self._recipe(name)[1])

    def _fingerprint(self, name: str) -> str:
        """Digest its text, its columns, the settings that it reads and its inputs' fingerprints."""
        if name not in self._fingerprints:
            text, uses = self._recipe(name)
            table = TABLES.get(name)
            self._fingerprints[name] = digest(
                text,
                table and (table.key, [(c.name, c.type, c.formula) for c in table.columns]),
                [setting for setting in self._settings.variables().items() if setting[0] in uses],
                [self._fingerprint(other) for other in known(uses)],
            )
        return self._fingerprints[name]

    def _recipe(self, name: str) -> tuple[object, Collection[str]]:
        """Return the text that computes a table or helper, and the names which that text uses."""
        if definition := definitions().get(name):
            return definition.recipe, definition.uses
        for scope in SCOPES.values():
            if name == scope.results.name:
                rules = [rule for rule in all_rules(self._settings) if rule.scope is scope]
                code = [path.read_bytes() for path in ADVISOR_FILES]
                uses = {scope.captures, *ADVISOR_INPUTS}.union(*(rule.uses for rule in rules))
                return (code, [(rule.name, rule.sql) for rule in rules]), uses
        return "", ()  # a base table
