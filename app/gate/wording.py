"""Put a judgement into words, for the terminal and for a pull request."""

import html
import re
from collections.abc import Iterator

from rankhouse.formatting import duration, percent, size
from rankhouse.gate.judgement import Judgement, Row

_MARKDOWN_PUNCTUATION = re.compile(r"[\\`*_\[\]|~#$!@:]")


def headline(result: Judgement) -> str:
    name = f"{result.job}@{result.run}"
    if result.verdict == "cannot_judge":
        return f"Cannot judge {name}: {result.reason}."
    against = f"against {result.history_runs} earlier runs"
    if result.verdict == "passed":
        new = ", ".join(each["name"] for each in result.metrics if each["outcome"] == "unjudged")
        return f"{name} passed {against}." + f" Too new to be judged: {new}." * bool(new)
    if result.began_run is None:
        return f"Regression in {name}: it has drifted from the baseline {result.baseline}."
    since = "this run" if result.began_run == result.run else f"run {result.began_run}"
    return f"Regression in {name}, {against}. It began in {since}."


def table(result: Judgement) -> tuple[list[str], list[list[str]]]:
    has_drift = any("drift" in metric for metric in result.metrics)
    header = ["watched", "value", "usual", "change", "fails over", "outcome"]
    rows = [_row(metric, has_drift=has_drift) for metric in result.metrics]
    return header + ["since the baseline"] * has_drift, rows


def _row(metric: Row, *, has_drift: bool) -> list[str]:
    write = size if metric["metric"] == "memory" else duration
    name = {"phase": "{} step", "memory": "peak memory"}.get(metric["metric"], "{}")
    judged = ["", "", ""]
    if usual := metric["usual"]:
        limit = metric["threshold"] / usual - 1
        judged = [write(usual), percent(metric["change"], "+"), percent(limit, "+")]
    outcome = "drifted" if metric.get("has_drifted") else metric["outcome"]
    if metric["outcome"] == "regression":
        outcome = f"regression since run {metric['began_run']}"
    drift = percent(metric["drift"], "+") if "drift" in metric else ""
    return [name.format(metric["name"]), write(metric["value"]), *judged, outcome] + [
        drift
    ] * has_drift


def sections(result: Judgement) -> Iterator[tuple[str, list[str]]]:
    if not (own := result.explanation):
        return
    if own.costs:
        yield f"What grew since {own.against}", own.costs
    if own.new_findings:
        yield "New findings", own.new_findings
    where = "since the baseline" if result.began_run is None else f"in run {result.began_run}"
    yield f"What changed {where}", own.changes or ["No recorded version, variable or host."]


def as_markdown(result: Judgement) -> str:
    header, rows = table(result)
    parts = [f"### {_as_text(headline(result))}"]
    if rows:
        cells = [[_as_text(cell) for cell in row] for row in rows]
        for row in (row for row in cells if row[5].startswith(("regression", "drifted"))):
            row[5] = f"**{row[5]}**"
        lines = [header, ["---"] * len(header), *cells]
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    for title, items in sections(result):
        parts += [f"**{_as_text(title)}**", "\n".join(f"- {_as_text(item)}" for item in items)]
    return "\n\n".join(parts)


def _as_text(text: str) -> str:
    return html.escape(_MARKDOWN_PUNCTUATION.sub(r"\\\g<0>", " ".join(text.split())), quote=False)
