"""Show what to fix first, with evidence and advice.

Without a job, it lists the findings of high and medium priority in every job's latest run.
Example: rankhouse findings llama-0412
"""

import argparse
import json
import shutil
import textwrap
from typing import TYPE_CHECKING, Any

from rankhouse.cli.options import Status
from rankhouse.cli.output import print_table, say
from rankhouse.cli.reading import reading
from rankhouse.flows.wording import name_ranks
from rankhouse.formatting import duration, plain
from rankhouse.warehouse.layout import warehouse_folder

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = dict[str, Any]

_SHOWN_ROWS = 3
_WIDEST = 110
_OF_ALL_JOBS = """
    FROM top_findings
    SEMI JOIN latest_runs USING (job, run)
    WHERE priority != 'low' OR ?
    ORDER BY job, place
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "job", nargs="?", metavar="JOB[@RUN]", help="a JOB alone means its latest run with steps"
    )
    parser.add_argument("--all", action="store_true", help="also open the findings of low priority")
    parser.add_argument(
        "--format",
        choices=("text", "table", "json"),
        default="text",
        help="json is an array of all the findings, with times in ns; table is the same as text",
    )


def run(options: argparse.Namespace) -> Status:
    from rankhouse.lookup import find_run
    from rankhouse.report.facts import read_facts
    from rankhouse.report.findings import opened_findings
    from rankhouse.report.verdict import verdict

    with reading(options.warehouse) as db:
        if options.job is None:
            _list_all_jobs(db, options)
            return Status.DONE
        facts = read_facts(db, *find_run(db, options.job))
    (run,) = facts["run"]
    findings = opened_findings(facts, str(warehouse_folder(options.warehouse)))
    if options.format == "json":
        print(json.dumps([_as_json(run, each, facts["best_fixes"]) for each in findings], indent=2))
        return Status.DONE
    print(plain(f"{run['job']}@{run['run']}"))
    _paragraph(" ".join(verdict(facts)))
    for error in [each for each in facts["problems"] if each["severity"] == "error"][:_SHOWN_ROWS]:
        _paragraph(f"Error: {error['message']}")
    _show_fixes(run, facts["best_fixes"])
    closed = [each for each in findings if each["priority"] == "low" and not options.all]
    for finding in findings[: len(findings) - len(closed)]:
        _show(finding)
    if closed:
        rows = [(_cost(each), each["title"]) for each in closed]
        print_table(("cost", "finding"), rows, "Of low priority; --all opens them")
    return Status.DONE


def _list_all_jobs(db: "DuckDBPyConnection", options: argparse.Namespace) -> None:
    from rankhouse.lookup import records

    findings = records(db, _OF_ALL_JOBS, [options.all or options.format == "json"])
    if options.format == "json":
        print(json.dumps(findings, indent=2))
        return
    rows = [
        (
            f"{each['job']}@{each['run']}",
            each["priority"],
            _cost(each),
            each["title"],
            each["ranks"],
        )
        for each in findings
    ]
    if rows:
        print_table(("run", "priority", "cost", "finding", "ranks"), rows)
    say("A job that is not listed is not thereby all clear. See: rankhouse findings JOB")


def _as_json(run: Row, finding: Row, best_fixes: list[Row]) -> Row:
    worst_case = {name: finding["cases"][0][name] for name in ("evidence", "advice")}
    fixes = [fix for fix in best_fixes if fix["rule"] == finding["rule"]]
    return {"job": run["job"], "run": run["run"]} | finding | worst_case | {"best_fixes": fixes}


def _show_fixes(run: Row, fixes: list[Row]) -> None:
    if run["replayed_ns"]:
        kinds = ("computing", "communication", "idle")
        parts = ", ".join(f"{kind} {duration(run[f'path_{kind}_ns'])}" for kind in kinds)
        _paragraph(f"Along the critical path: {parts}.")
    rows = [
        (
            fix["title"] + f" (rank {fix['rank']})" * _names_a_straggler(fix),
            _cost(fix),
            _cost(fix | {"cost_ns": fix["together_ns"]}) if fix["place"] > 1 else "",
        )
        for fix in fixes
    ]
    if rows:
        print_table(("fix", "alone", "with those above"), rows, "The fixes that give most back")


def _names_a_straggler(fix: Row) -> bool:
    return bool(fix["rule"] == "straggler" and fix["rank"] is not None)


def _show(finding: Row) -> None:
    ranks = f", {name_ranks(finding['ranks'])}" if finding["ranks"] else ""
    print()
    _paragraph(
        f"{finding['place']}. {finding['title']} "
        f"({finding['rule']}: {finding['priority']}, {_cost(finding)}{ranks})",
        indent="",
    )
    for case in finding["cases"]:
        _paragraph(case["evidence"])
    for series in finding["by_step"]:
        is_named = finding["by_step"][1:] and series["rank"] is not None
        if series["summary"]:
            _paragraph((f"Rank {series['rank']}: " if is_named else "") + series["summary"])
    for advice in dict.fromkeys(case["advice"] for case in finding["cases"] if case["advice"]):
        _paragraph(f"Do: {advice}")
    for row in finding["rows"][:_SHOWN_ROWS]:
        step = f", step {row['step']}" if row["step"] not in (None, -1) else ""
        length = "" if row["duration_ns"] is None else f", {duration(row['duration_ns'])}"
        is_part = row["excess_ns"] not in (None, row["duration_ns"])
        blamed = f", of which {duration(row['excess_ns'])} is to blame" if is_part else ""
        _paragraph(f"- rank {row['rank']}{step}: {row['name']}{length}{blamed}")
    print(f"   {plain(finding['command'])}")


def _cost(finding: Row) -> str:
    if finding["cost_ns"] is None:
        return "not priced"
    hedge = {"bound": "up to ", "estimate": "about "}.get(finding["priced_by"], "")
    return (hedge if finding["cost_ns"] else "") + duration(finding["cost_ns"])


def _paragraph(text: str, indent: str = "   ") -> None:
    width = min(_WIDEST, shutil.get_terminal_size((_WIDEST, 0)).columns)
    print(textwrap.fill(plain(text), width, initial_indent=indent, subsequent_indent="   "))
