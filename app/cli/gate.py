"""Judge a run against the earlier runs that are like it.

Exit status: 0 passed, 4 regression, 5 cannot judge.
Example: rankhouse gate nightly --format markdown
"""

import argparse
import json
from dataclasses import asdict

from rankhouse.cli.options import Status
from rankhouse.cli.output import print_table
from rankhouse.cli.reading import reading
from rankhouse.formatting import plain

_STATUSES = {
    "passed": Status.DONE,
    "regression": Status.REGRESSION,
    "cannot_judge": Status.CANNOT_JUDGE,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "job", metavar="JOB[@RUN]", help="a JOB alone means its newest run, even if that is broken"
    )
    parser.add_argument(
        "--baseline", metavar="RUN", help="also check for slow drift from this RUN or JOB@RUN"
    )
    parser.add_argument(
        "--format",
        choices=("text", "json", "markdown"),
        default="text",
        help="markdown is for a pull request",
    )


def run(options: argparse.Namespace) -> Status:
    from rankhouse.gate import wording
    from rankhouse.gate.judgement import judge

    with reading(options.warehouse) as db:
        result = judge(db, options.job, options.baseline)
    if options.format == "json":
        print(json.dumps(asdict(result), indent=2))
    elif options.format == "markdown":
        print(plain(wording.as_markdown(result)))
    else:
        print(plain(wording.headline(result)))
        if result.metrics:
            print()
            print_table(*wording.table(result))
        for title, items in wording.sections(result):
            print(plain(f"\n{title}:"), *(plain(f"  {item}") for item in items), sep="\n")
    return _STATUSES[result.verdict]
