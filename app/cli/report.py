"""Write the diagnosis of a run as one HTML file.

The file works offline and requests nothing.
Example: rankhouse report llama-0412 -o report.html
"""

import argparse
from pathlib import Path

from rankhouse.cli.options import Status
from rankhouse.cli.output import say
from rankhouse.cli.reading import reading


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "job", metavar="JOB[@RUN]", help="a JOB alone means its latest run that has steps"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the file to write"
    )


def run(options: argparse.Namespace) -> Status:
    from rankhouse.report import render_report

    with reading(options.warehouse) as db:
        page = render_report(db, options.job)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(page, encoding="utf-8")
    say(f"wrote {options.output}")
    return Status.DONE
