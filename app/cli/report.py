"""Write the diagnosis of a run as one HTML file, or a site of the whole warehouse.

Both work offline. Of a site, only the pages that have changed are written again.
Example: rankhouse report llama-0412 -o report.html
"""

import argparse
from pathlib import Path

from rankhouse.cli.options import Status
from rankhouse.cli.output import progress_bars, say
from rankhouse.cli.reading import reading
from rankhouse.files import write_text
from rankhouse.flows.options import UsageError
from rankhouse.warehouse.layout import warehouse_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "job",
        nargs="?",
        metavar="JOB[@RUN]",
        help="a JOB alone means its latest run that has steps; without any, write the site",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="PATH",
        help="the file to write, or the site's folder",
    )


def run(options: argparse.Namespace) -> Status:
    from rankhouse.report import render_report
    from rankhouse.website import write_site

    if options.job is None and options.output.suffix.lower() in (".html", ".htm"):
        raise UsageError("name the job to report on. Without one, -o takes the folder of a site")
    warehouse = str(warehouse_folder(options.warehouse))
    with reading(options.warehouse) as db:
        if options.job is not None:
            write_text(options.output, render_report(db, options.job, warehouse))
            say(f"wrote {options.output}")
            return Status.DONE
        with progress_bars() as progress:
            written, total = write_site(db, options.output, warehouse, progress)
    say(f"wrote {written:,} of {total:,} files; open {options.output / 'index.html'}")
    return Status.DONE
