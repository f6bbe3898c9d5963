"""An advisor rule: a SQL query below a header of `-- key: value` comments."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from rankhouse.schemas import TABLES
from rankhouse.schemas.bookkeeping import CAPTURE_RULE_RESULTS, RUN_RULE_RESULTS
from rankhouse.schemas.errors import RankhouseError
from rankhouse.schemas.facts import FRAMEWORKS, VENDORS
from rankhouse.schemas.model import Grain, Stage, Table
from rankhouse.transforms.engine.definitions import built_in_rules, definitions, inputs_of
from rankhouse.transforms.engine.mentions import names_in
from rankhouse.transforms.engine.settings import Settings

_KEYS = "title|scope|needs|ranks|vendors|frameworks|cann_version|framework_version|advice|replay"
_ENTRY = re.compile(rf"^-- ?({_KEYS}):(.*(?:\n--  .*)*)", re.MULTILINE)
_LABEL = re.compile(r"^-- ?(\w+): *(\w*)", re.MULTILINE)
_BOUND = re.compile(r"(>=|<=|<|>|==)\s*(\d+\.\d\S*)")
_FIRST_WORDS = {"vendors": VENDORS, "replay": ("shortens",)}
_CHOICES = {"vendor": VENDORS, "framework": FRAMEWORKS}


class Scope(NamedTuple):
    """What a rule judges: each capture, or each run."""

    column: str  # identifies the thing judged
    captures: str  # the table that lists the captures at this stage
    results: Table


SCOPES = {
    "capture": Scope("capture", "_captures", CAPTURE_RULE_RESULTS),
    "run": Scope("run", "captures", RUN_RULE_RESULTS),
}


@dataclass(frozen=True)
class Rule:
    name: str
    sql: str
    scope: Scope = SCOPES["capture"]
    title: str = ""
    advice: str = ""
    needs: tuple[str, ...] = ()  # `table` or `table.column`, which must have a value
    least_ranks: int = 1
    applies_to: tuple[tuple[str, tuple[str, ...]], ...] = ()  # a column of captures, and its values
    version_bounds: tuple[tuple[str, str, str], ...] = ()  # column, comparison, version
    shortens: str | None = None  # the kind of time that the replay takes its `spans` from
    defect: str | None = None  # why it cannot run at all

    @property
    def is_built_in(self) -> bool:
        return built_in_rules().get(self.name) == self.sql

    @cached_property
    def uses(self) -> set[str]:
        """The names in it, except those of the tables that are made after it."""
        names = names_in(self.sql) if self.is_built_in else _parsed_names(self.sql)
        needed = {need.partition(".")[0] for need in self.needs}
        return {name for name in names | needed if _is_readable(name, self.scope)}


def _parsed_names(sql: str) -> frozenset[str]:
    from rankhouse.transforms.engine.parser import names_used_by  # DuckDB is slow to import

    try:
        return names_used_by(sql)
    except RecursionError:  # nested too deeply to look through, so it may use anything
        return frozenset((*TABLES, *definitions()))


def all_rules(settings: Settings) -> list[Rule]:
    """Return the built-in rules and the user's. A user's rule replaces the one of its name."""
    return [parse_rule(name, sql) for name, sql in (built_in_rules() | settings.own_rules).items()]


def read_rules_folder(folder: Path) -> dict[str, str]:
    try:
        paths = sorted(path for path in folder.iterdir() if path.suffix == ".sql")
        return {path.stem: path.read_text("utf-8-sig", errors="replace") for path in paths}
    except OSError as error:
        raise RankhouseError(
            f"cannot read the rules in {folder}: {error.strerror}. Name another folder with "
            '--rules, or none with --rules ""'
        ) from error


@cache
def parse_rule(name: str, sql: str) -> Rule:
    """Read a rule's header. A wrong one gives a rule with a `defect`, so it stops no other."""
    header = {
        key: " ".join(value.replace("\n--", " ").split()) for key, value in _ENTRY.findall(sql)
    }
    try:
        _refuse_misspelt_keys(sql)
        if not (scope := SCOPES.get(header.get("scope", "capture"))):
            raise ValueError(f"scope is `capture` or `run`, not {header['scope']!r}")
        needs = tuple(_need(need, scope) for need in _items(header.get("needs", "")))
        return Rule(
            name,
            sql,
            scope,
            title=header.get("title", name),
            advice=header.get("advice", ""),
            needs=needs,
            shortens=_shortens(header.get("replay", ""), scope),
            least_ranks=_least_ranks(header.get("ranks", "1"), scope),
            applies_to=tuple(
                (column, _choices(column, header[f"{column}s"]))
                for column in _CHOICES
                if header.get(f"{column}s")
            ),
            version_bounds=tuple(
                (column, *_bound(bound))
                for column in ("cann_version", "framework_version")
                for bound in _items(header.get(column, ""))
            ),
        )
    except ValueError as error:
        return Rule(name, sql, defect=f"its header is wrong: {error}")


def _refuse_misspelt_keys(sql: str) -> None:
    """Refuse a label that is nearly a key. Any other label is a comment.

    If a misspelt `needs` were ignored, the rule would pass where it has no data.
    """
    keys = _KEYS.split("|")
    for label, word in _LABEL.findall(sql):
        meant = [] if label in keys else get_close_matches(label.lower(), keys, cutoff=0.85)
        # `Vendor:` and `Replay:` also start notes.
        if meant and word.lower() in _FIRST_WORDS.get(meant[0], [word.lower()]):
            raise ValueError(f"there is no key `{label}`; write `{meant[0]}`")


def _items(value: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in value.split(",") if item.strip())


def _least_ranks(text: str, scope: Scope) -> int:
    if not text.isdecimal():
        raise ValueError(f"ranks is a whole number, not {text!r}")
    if int(text) > 1 and scope.column != "run":
        raise ValueError("a rule on several ranks needs `scope: run`")
    return int(text)


def _shortens(text: str, scope: Scope) -> str | None:
    """Read `shortens KIND`. Any other text is a comment, as it was before the key existed."""
    verb, _, kind = text.lower().partition(" ")
    if verb != "shortens":
        return None
    if kind not in ("idle", "computing", "communication") or scope.column != "capture":
        raise ValueError("a capture rule's replay shortens `idle`, `computing` or `communication`")
    return kind


def _choices(column: str, value: str) -> tuple[str, ...]:
    for name in (chosen := _items(value.lower())):
        if name not in _CHOICES[column]:
            raise ValueError(f"{column}s are among {', '.join(_CHOICES[column])}, not {name!r}")
    return chosen


@cache
def _is_readable(name: str, scope: Scope) -> bool:
    """Whether a table or helper can be made before the rules of this scope run."""
    if table := TABLES.get(name):
        is_later = table.stage is Stage.JOB and scope.results.stage is Stage.CAPTURE
        if table is scope.results or is_later or table.grain is Grain.WAREHOUSE:
            return False
    return all(_is_readable(other, scope) for other in inputs_of(name))


def _need(need: str, scope: Scope) -> str:
    table, _, column = need.partition(".")
    if table not in TABLES or not _is_readable(table, scope):
        raise ValueError(f"it needs {table}, which is no table that a rule of its scope can read")
    if column and column not in TABLES[table].column_names:
        raise ValueError(f"{table} has no column {column}")
    return need


def _bound(text: str) -> tuple[str, str]:
    if not (bound := _BOUND.fullmatch(text)):
        raise ValueError(f"expected a bound such as >=8.0.RC1, found {text!r}")
    return bound[1], bound[2]
