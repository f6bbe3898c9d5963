"""Apply the rules. Each gets an outcome on every capture or run: fired, passed or skipped."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import duckdb
import pyarrow as pa

from rankhouse.schemas import TABLES
from rankhouse.schemas.arrow import from_records
from rankhouse.schemas.errors import DISK_FULL, RankhouseError
from rankhouse.schemas.model import Grain, Table
from rankhouse.transforms.engine.missing_inputs import how_to_record
from rankhouse.transforms.engine.rule import SCOPES, Rule, Scope, all_rules
from rankhouse.transforms.engine.session import Session
from rankhouse.transforms.engine.sql_text import literal

Row = dict[str, Any]
_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "<": operator.lt,
    ">": operator.gt,
    "==": operator.eq,
}


def apply_rules(session: Session, results: Table) -> pa.Table:
    """Return the rows of `_capture_rule_results` or of `_run_rule_results`."""
    rules = [rule for rule in all_rules(session.settings) if rule.scope.results is results]
    scope = next(scope for scope in SCOPES.values() if scope.results is results)
    with session.replacing(_without_incomplete_steps(session)):
        advisor = _Advisor(session, rules, scope)
        by_rule = session.map(lambda rule: list(advisor.results(rule)), rules)
    return from_records(results, [row for rows in by_rule for row in rows])


def _without_incomplete_steps(session: Session) -> dict[str, str]:
    """Return the queries that hide incomplete steps, whose gaps a rule would take for idleness."""
    hidden = "FROM main._incomplete_steps AS hidden WHERE has_other_steps"
    if not session.records(f"{hidden} LIMIT 1"):
        return {}
    queries = {}
    for table in session.tables:
        if table.grain is not Grain.CAPTURE or not table.is_public:
            continue
        if "step" in table.column_names:
            lies_in_it = "own.step = hidden.step"
        elif {"start_ns", "duration_ns"} <= set(table.column_names):
            lies_in_it = "own.start_ns >= hidden.start_ns AND own.start_ns < hidden.end_ns"
        else:
            continue
        queries[table.name] = (
            f"FROM main.{table.name} AS own "
            f"WHERE NOT EXISTS ({hidden} AND own.capture = hidden.capture AND {lies_in_it})"
        )
    return queries


class _Advisor:
    """Applies the rules of one scope. A `unit` is one thing that they judge: a capture or a run."""

    def __init__(self, session: Session, rules: Sequence[Rule], scope: Scope) -> None:
        self._session = session
        self._unit = unit = scope.column
        self._members: dict[Any, list[Row]] = defaultdict(list)
        self._known_units: set[Any] = set()
        for capture in session.records(f"FROM {scope.captures}"):
            self._known_units.add(capture[unit])
            if capture["status"] != "failed":
                self._members[capture[unit]].append(capture)
        self._units_with = self._find_data({need for rule in rules for need in rule.needs})
        self._version_keys = self._order_versions(rules)

    def results(self, rule: Rule) -> Iterator[Row]:
        reasons = {unit: self._why_skipped(rule, unit) for unit in self._members}
        findings: dict[Any, list[Row]] = {}
        defect = rule.defect
        if not defect and None in reasons.values():
            try:
                findings = self._findings(rule)
            except duckdb.OutOfMemoryException:
                if self._session.threads > 1:
                    raise  # it may fit when it runs alone
                self._session.lacked_memory = True
                defect = "it ran out of memory. An ingest with a larger --memory tries it again"
            except (duckdb.Error, OSError, TypeError, ValueError) as error:
                if isinstance(error, OSError) and error.errno in DISK_FULL:
                    raise
                defect = f"its SQL failed: {str(error).splitlines()[0]}"
            if defect and self._session.is_shared:  # it may work for the other jobs
                raise RankhouseError(f"rule {rule.name} is skipped for some of them: {defect}")
        for unit, reason in reasons.items():
            result = {self._unit: unit, "rule": rule.name, "title": rule.title, "broken": False}
            own = findings.get(unit, [])
            reason = reason or min((row["skipped"] for row in own if "skipped" in row), default="")
            if reason or defect:
                broken = not reason
                yield result | {"outcome": "skipped", "reason": reason or defect, "broken": broken}
            elif not own:
                yield result | {"outcome": "passed"}
            else:
                for finding in own:
                    advice = finding.get("advice") or rule.advice
                    fired = {"outcome": "fired", "reason": finding["evidence"], "advice": advice}
                    yield result | finding | fired | {"title": finding.get("_title", rule.title)}

    def _findings(self, rule: Rule) -> dict[Any, list[Row]]:
        if not (rule.is_built_in or self._session.is_one_select(rule.sql)):
            raise ValueError("a rule is one SELECT statement")
        result = self._execute(rule)
        columns = [name.lower() for name, *_ in result.description]
        if missing := {self._unit, "evidence"}.difference(columns):
            raise ValueError(f"it must return the columns {', '.join(sorted(missing))}")
        findings = defaultdict(list)
        for values in result.fetchall():
            row = dict(zip(columns, values, strict=True))
            if row[self._unit] not in self._known_units:
                raise ValueError(f"it returned {row[self._unit]!r}, which is no {self._unit}")
            finding: Row = {"evidence": str(row["evidence"] or rule.title)}
            for name, convert in _OPTIONAL_COLUMNS.items():
                if row.get(name) is not None:
                    finding[name] = convert(row[name])
            if rule.shortens:
                finding |= {"shortens": rule.shortens, "spans": _spans(row.get("spans"))}
            findings[row[self._unit]].append(finding)
        return findings

    def _execute(self, rule: Rule) -> duckdb.DuckDBPyConnection:
        """Run a rule. In a run rule, every table that has `capture` also has `run`.

        A rule may instead join `captures` for it. That is ambiguous, so it gets the plain tables.
        """
        lacking = [name for name in sorted(rule.uses & TABLES.keys()) if TABLES[name].gains_run]
        if self._unit != "run" or not lacking:
            return self._session.execute(rule.sql)
        with_runs = ", ".join(
            f"{name} AS (FROM {name} JOIN (SELECT capture, run FROM captures) USING (capture))"
            for name in lacking
        )
        try:
            return self._session.execute(f"WITH {with_runs} FROM query({literal(rule.sql)})")
        except duckdb.BinderException as error:
            try:
                return self._session.execute(rule.sql)
            except duckdb.BinderException as plain_error:
                raise plain_error if "ambiguous" in str(error).lower() else error from None

    def _why_skipped(self, rule: Rule, unit: Any) -> str | None:
        members = self._members[unit]
        objections = [self._why_not_for(rule, capture) for capture in members]
        if all(objections):
            return objections[0]
        if len(members) < rule.least_ranks:
            return f"needs at least {rule.least_ranks} ranks in the run"
        lacking = [need for need in rule.needs if unit not in self._units_with[need]]
        return how_to_record(lacking) if lacking else None

    def _why_not_for(self, rule: Rule, capture: Row) -> str | None:
        """Say why the rule is not meant for this capture. Only the vendor must be known."""
        for column, values in rule.applies_to:
            if column == "vendor" and capture[column] is None:
                return f"applies to {' and '.join(values)}, and the device's vendor is unknown"
            if capture[column] not in (None, *values):
                return f"applies to {' and '.join(values)}, not to {capture[column]}"
        for column, comparison, bound in rule.version_bounds:
            own = self._version_keys.get(capture[column])
            if own and not _COMPARISONS[comparison](own, self._version_keys[bound]):
                return f"applies to {column} {comparison}{bound}, not to {capture[column]}"
        return None

    def _find_data(self, needs: set[str]) -> dict[str, set[Any]]:
        """Find the units that have a value for each need, reading each table once."""
        by_table = defaultdict(list)
        for need in sorted(needs):
            by_table[need.partition(".")[0]].append(need)
        queries = []
        for table, own in by_table.items():
            counts = ", ".join(f"count({need if '.' in need else '*'}) > 0" for need in own)
            unit_is_column = self._unit in TABLES[table].column_names
            source = table if unit_is_column else f"{table} JOIN captures USING (capture)"
            queries.append(
                f"SELECT {self._unit}, list_where([{', '.join(map(literal, own))}], [{counts}]) "
                f"FROM {source} GROUP BY 1"
            )
        units_with: dict[str, set[Any]] = defaultdict(set)
        if queries:
            for unit, met in self._session.execute(" UNION ALL ".join(queries)).fetchall():
                for need in met:
                    units_with[need].add(unit)
        return units_with

    def _order_versions(self, rules: Sequence[Rule]) -> dict[str, list[int]]:
        bounds = [bound for rule in rules for bound in rule.version_bounds]
        versions = {version for _, _, version in bounds}
        for members in self._members.values():
            versions |= {capture[column] for capture in members for column, _, _ in bounds}
        listed = ", ".join(literal(version) for version in versions)
        query = (
            f"SELECT version, version_key(version) FROM unnest([{listed}]::VARCHAR[]) v(version)"
        )
        return dict(self._session.execute(query).fetchall())


def _whole_ns(cost: Any) -> int:
    try:
        return max(-1, min(round(cost), 2**62))
    except (TypeError, OverflowError, ValueError) as error:
        raise ValueError(f"cost_ns must be a finite number, not {cost!r}") from error


def _rank(rank: Any) -> int:
    if not isinstance(rank, int) or abs(rank) >= 2**63:
        raise ValueError(f"rank must be a whole number, not {rank!r}")
    return rank


def _spans(spans: Any) -> list[list[int]] | None:
    try:
        return spans and [
            [operator.index(start), operator.index(end)]
            for start, end in spans
            if start is not None and end is not None
        ]
    except (TypeError, ValueError) as error:
        raise ValueError("spans must be a list of [start_ns, end_ns] in whole numbers") from error


_OPTIONAL_COLUMNS: dict[str, Callable[[Any], Any]] = {
    "rank": _rank,
    "cost_ns": _whole_ns,
    "advice": str,
    "skipped": str,
    # The rest are for the built-in rules.
    "_ranks": list,
    "_fix": str,
    "_title": str,
    "_priority": str,
}
