"""An advisor rule: a SQL query below a header of `-- key: value` comments."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from rankhouse.schemas import TABLES
from rankhouse.schemas.errors import RankhouseError
from rankhouse.schemas.model import Stage
from rankhouse.transforms.settings import Settings
from rankhouse.transforms.sql_text import read_sql, read_sql_folder, tables_read_by

_KEYS = "title|scope|needs|ranks|frameworks|cann_version|framework_version|advice"
_ENTRY = re.compile(rf"^-- ?({_KEYS}):(.*(?:\n--  .*)*)", re.MULTILINE)
_LABEL = re.compile(r"^-- ?(\w+):", re.MULTILINE)
_TABLE_MACRO = re.compile(r"CREATE MACRO (\w+)\([^)]*\) AS TABLE(.*?);$", re.DOTALL | re.MULTILINE)
_FRAMEWORKS = ("pytorch", "mindspore")
_BOUND = re.compile(r"(>=|<=|<|>|==)\s*(\d+\.\d\S*)")
_SCOPES = {"capture": Stage.CAPTURE, "run": Stage.JOB}
_AFTER_THE_RULES = {"findings", "checks", "problems", "_run_rule_results", "_capture_rule_results"}


@dataclass(frozen=True)
class Rule:
    name: str
    sql: str
    stage: Stage = Stage.CAPTURE
    title: str = ""
    advice: str = ""
    needs: tuple[str, ...] = ()  # `table` or `table.column`, which must have a value
    least_ranks: int = 1
    frameworks: tuple[str, ...] = ()
    version_bounds: tuple[tuple[str, str, str], ...] = ()  # column, comparison, version
    defect: str | None = None  # why it cannot run at all

    @property
    def inputs(self) -> set[str]:
        """The tables that it may read, of those that exist by the time it runs."""
        named = tables_read_by(self.sql, generous=True) | {n.split(".")[0] for n in self.needs}
        for macro, tables in _tables_behind_macros().items():
            if macro in self.sql.lower():
                named |= tables
        return {name for name in named if _is_ready(name, self.stage)}


def all_rules(settings: Settings) -> list[Rule]:
    """A user's rule replaces the built-in one of its name."""
    return [parse_rule(name, sql) for name, sql in (_built_in() | settings.own_rules).items()]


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
def _built_in() -> dict[str, str]:
    return read_sql_folder("rules")


@cache
def _tables_behind_macros() -> dict[str, set[str]]:
    macros = _TABLE_MACRO.findall(read_sql("macros.sql"))
    return {name: tables_read_by(body) for name, body in macros}


@cache
def parse_rule(name: str, sql: str) -> Rule:
    """A bad header makes a rule that is skipped with the reason, so it stops no other."""
    header = {
        key: " ".join(value.replace("\n--", " ").split()) for key, value in _ENTRY.findall(sql)
    }
    try:
        _refuse_misspelt_keys(sql)
        stage = _scope(header.get("scope", "capture"))
        return Rule(
            name,
            sql,
            stage,
            title=header.get("title", name),
            advice=header.get("advice", ""),
            needs=tuple(_need(need, stage) for need in _items(header.get("needs", ""))),
            least_ranks=_least_ranks(header.get("ranks", "1"), stage),
            frameworks=tuple(map(_framework, _items(header.get("frameworks", "").lower()))),
            version_bounds=tuple(
                (column, *_bound(bound))
                for column in ("cann_version", "framework_version")
                for bound in _items(header.get(column, ""))
            ),
        )
    except ValueError as error:
        return Rule(name, sql, defect=f"its header is wrong: {error}")


def _refuse_misspelt_keys(sql: str) -> None:
    """A lost `needs` would make a rule pass where it has no data. Other labels are comments."""
    keys = _KEYS.split("|")
    for label in _LABEL.findall(sql):
        if label not in keys and (meant := get_close_matches(label.lower(), keys, cutoff=0.85)):
            raise ValueError(f"there is no key `{label}`; write `{meant[0]}`")


def _least_ranks(text: str, stage: Stage) -> int:
    if not text.isdecimal():
        raise ValueError(f"ranks is a whole number, not {text!r}")
    if int(text) > 1 and stage is not Stage.JOB:
        raise ValueError("a rule on several ranks needs `scope: run`")
    return int(text)


def _framework(name: str) -> str:
    if name not in _FRAMEWORKS:
        raise ValueError(f"frameworks are {' and '.join(_FRAMEWORKS)}, not {name!r}")
    return name


def _items(value: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in value.split(",") if item.strip())


def _scope(scope: str) -> Stage:
    if scope not in _SCOPES:
        raise ValueError(f"scope is `capture` or `run`, not {scope!r}")
    return _SCOPES[scope]


def _is_ready(table: str, stage: Stage) -> bool:
    if table in _AFTER_THE_RULES or table == "repeat_stragglers":
        return False
    return stage is Stage.JOB or TABLES[table].stage is not Stage.JOB


def _need(need: str, stage: Stage) -> str:
    table, _, column = need.partition(".")
    if table not in TABLES or not _is_ready(table, stage):
        raise ValueError(f"it needs {table}, which is no table that a rule of its scope can read")
    if column and column not in TABLES[table].column_names:
        raise ValueError(f"{table} has no column {column}")
    return need


def _bound(text: str) -> tuple[str, str]:
    if not (bound := _BOUND.fullmatch(text)):
        raise ValueError(f"expected a bound such as >=8.0.RC1, found {text!r}")
    return bound[1], bound[2]
