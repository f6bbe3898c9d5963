"""The files that define derived tables, helpers and rules. Each is named after what it defines.

A declared table is computed by a SELECT in a `.sql` file, or by a `.py` file's function `compute`,
which takes DuckDB relations by name and yields Arrow tables. A `.py` file that makes several tables
lists them in `MAKES`, and yields each part with its table's name. Tables that it lists in
`IN_ORDER` are not sorted again. A `.sql` file that starts with CREATE defines a helper instead: a
macro, view or table that is made when a query needs it, and never stored.
"""

import ast
import hashlib
import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from rankhouse.schemas import TABLES
from rankhouse.schemas.model import Stage
from rankhouse.transforms.engine.mentions import names_in
from rankhouse.transforms.engine.settings import Settings

ROOT = Path(__file__).parents[1]
# The Python that turns the rows of rules into results. A change to it changes those tables.
ADVISOR_FILES = tuple(ROOT / f"engine/{name}.py" for name in ("advisor", "missing_inputs", "rule"))
ADVISOR_INPUTS = ("version_key", "_incomplete_steps")
_FOLDERS = ("staging", "capture", "job", "views", "macros")
_LIBRARY = re.compile(r"^from rankhouse\.transforms\.(?!engine)(\w+)", re.MULTILINE)
_MAKES = re.compile(r"^MAKES = (\(.*\))$", re.MULTILINE)
_HELPER = re.compile(r"^CREATE (MACRO|VIEW|TABLE) (\w+(?:\(.*?\))?) AS( TABLE\b)?", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    path: Path
    text: str

    @cached_property
    def helper(self) -> re.Match[str] | None:
        """The start of its CREATE statement, with the helper's kind and signature as groups."""
        return _HELPER.search(self.text) if self.path.suffix == ".sql" else None

    @property
    def is_helper_table(self) -> bool:
        return bool(self.helper and self.helper[1] == "TABLE")

    @cached_property
    def makes(self) -> tuple[str, ...]:
        listed = _MAKES.search(self.text)
        return tuple(ast.literal_eval(listed[1])) if listed else (self.path.stem,)

    @property
    def comment(self) -> str:
        return " ".join(re.findall(r"^-- (.*)", self.text.partition("\nCREATE")[0], re.MULTILINE))

    @cached_property
    def recipe(self) -> str:
        """Its text, with that of the packages in `transforms` from which it imports."""
        packages = sorted(set(_LIBRARY.findall(self.text)))
        paths = (path for package in packages for path in sorted((ROOT / package).glob("*.py")))
        return "".join([self.text, *(path.read_text("utf-8") for path in paths)])

    @cached_property
    def uses(self) -> frozenset[str]:
        """Every name that it mentions: its inputs, but also functions and settings."""
        if self.path.suffix == ".py":
            return frozenset(
                parameter.arg
                for node in ast.parse(self.text).body
                if isinstance(node, ast.FunctionDef) and node.name == "compute"
                for parameter in node.args.args
            )
        return names_in(self.text[self.helper.end() if self.helper else 0 :])


@cache
def definitions() -> dict[str, Definition]:
    paths = sorted(path for folder in _FOLDERS for path in (ROOT / folder).rglob("*.*"))
    found = (
        Definition(path, path.read_text("utf-8"))
        for path in paths
        if path.suffix in (".sql", ".py") and path.stem != "__init__"
    )
    return {name: definition for definition in found for name in definition.makes}


@cache
def built_in_rules() -> dict[str, str]:
    return {path.stem: path.read_text("utf-8") for path in sorted(ROOT.glob("rules/*/*.sql"))}


def published_macros() -> dict[str, Definition]:
    return {
        name: each
        for name, each in definitions().items()
        if each.path.parents[1] == ROOT and each.path.parent.name == "macros"
    }


def known(names: Iterable[str]) -> list[str]:
    """Keep the names of declared tables and of helpers."""
    return sorted(name for name in names if name in TABLES or name in definitions())


def inputs_of(name: str) -> list[str]:
    return known(definitions()[name].uses) if name in definitions() else []


def is_stored(name: str) -> bool:
    return name in TABLES and TABLES[name].stage is not Stage.VIEW


def creation_order(names: Iterable[str], existing: Container[str]) -> Iterator[str]:
    """Yield what must be created for these names to work, each after its own inputs.

    The caller adds each name to `existing` before it asks for the next.
    """
    for name in names:
        if name not in existing:
            if not is_stored(name):
                yield from creation_order(inputs_of(name), existing)
            yield name


def digest(*content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


@cache
def built_in_version() -> str:
    """Return a digest of every definition and declaration. It needs no parsing, so it is quick."""
    return digest(
        [definition.recipe for definition in definitions().values()],
        built_in_rules(),
        [path.read_bytes() for path in ADVISOR_FILES],
        [(table.name, table.doc, table.key, table.columns) for table in TABLES.values()],
    )


def version_with(settings: Settings) -> str:
    """Tables made with this version are current. Otherwise their fingerprints tell which are."""
    return digest(built_in_version(), settings.variables(), settings.own_rules)
