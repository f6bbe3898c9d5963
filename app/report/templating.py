"""The templates of the report and of the site."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from rankhouse.flows.wording import job_page, name_ranks, run_page
from rankhouse.formatting import STEP_PARTS, duration, percent, size
from rankhouse.report.charts import MOST_BARS, PART_COLOURS
from rankhouse.report.columns import without_blank_columns
from rankhouse.report.verdict import CAUSES

CHART_LIBRARY_FILE = "plotly.min.js"  # in a site, which holds it once for all pages


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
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
        "job_page": job_page,
        "run_page": run_page,
        "ranks": name_ranks,
    }
    environment.globals |= {
        "STEP_PARTS": STEP_PARTS,
        "PART_COLOURS": PART_COLOURS,
        "CAUSES": CAUSES,
        "MOST_BARS": MOST_BARS,
        "CHART_LIBRARY_FILE": CHART_LIBRARY_FILE,
        "chart_library": get_plotlyjs,
        "without_blank_columns": without_blank_columns,
        "version": version("rankhouse"),
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


def _blank_if_none(write: Callable[..., str]) -> Callable[..., str]:
    return lambda value, *options: "" if value is None else write(value, *options)
