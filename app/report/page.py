"""Fill the templates, and put the chart library inside the page."""

from collections.abc import Callable
from importlib.metadata import version

from duckdb import DuckDBPyConnection
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from rankhouse.flows.wording import name_ranks
from rankhouse.formatting import STEP_PARTS, duration, percent, size
from rankhouse.lookup import find_run
from rankhouse.report.charts import MOST_BARS, PART_COLOURS, charts
from rankhouse.report.facts import read_facts
from rankhouse.report.verdict import CAUSES, verdict


def render_report(db: DuckDBPyConnection, name: str) -> str:
    """Return the page for the run named as JOB or JOB@RUN."""
    facts = read_facts(db, *find_run(db, name))
    figures = charts(facts)
    template = _environment().get_template("report.html")
    return template.render(
        facts,
        run=facts["run"][0],
        verdict=verdict(facts),
        charts=figures,
        chart_library=get_plotlyjs() if figures else "",
        version=version("rankhouse"),
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: "" if value is None else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "duration": _blank_if_none(duration),
        "percent": _blank_if_none(percent),
        "number": _blank_if_none(lambda number, decimals=0: f"{number:,.{decimals}f}"),
        "size": size,
        "ranks": name_ranks,
    }
    environment.globals |= {
        "STEP_PARTS": STEP_PARTS,
        "PART_COLOURS": PART_COLOURS,
        "CAUSES": CAUSES,
        "MOST_BARS": MOST_BARS,
    }
    return environment


def _blank_if_none(write: Callable[..., str]) -> Callable[..., str]:
    return lambda value, *options: "" if value is None else write(value, *options)
