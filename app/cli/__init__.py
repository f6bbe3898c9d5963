"""The `rankhouse` command.

Each subcommand is a module with `add_arguments` and `run`, whose docstring is its help. They import
DuckDB, Prefect and the like inside `run`, so that an ingest with nothing to do stays quick.
"""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from rankhouse.cli.options import Status
from rankhouse.cli.output import say
from rankhouse.flows.options import UsageError
from rankhouse.schemas.errors import RankhouseError

_COMMANDS = (
    "demo ingest serve sql status findings tables export report compare gate whatif "
    "verify rebuild drop gc"
)
_WAREHOUSE_HELP = "the warehouse (default: $RANKHOUSE_WAREHOUSE, else ./rankhouse-data)"


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"rankhouse {version('rankhouse')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rankhouse",
        description="Load Ascend NPU profiles into a DuckDB warehouse, and diagnose them.",
        epilog="Exit status: 0 done; 1 failed, nothing changed; 2 wrong usage; 3 published, but "
        "some capture failed; of a gate, 4 regression and 5 cannot judge. "
        "Start with: rankhouse demo",
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version")
    parser.add_argument("-w", "--warehouse", metavar="DIR", help=_WAREHOUSE_HELP)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS.split():
        module = import_module(f"{__name__}.{name}")
        description, _, example = " ".join((module.__doc__ or name).split()).partition(" Example: ")
        command = commands.add_parser(
            name,
            help=description[0].lower() + description[1:].partition(".")[0],
            description=description,
            epilog=f"Example: {example}",
            allow_abbrev=False,  # otherwise a new flag could break a script that relied on a prefix
        )
        # It has no default, which would replace a -w before the command.
        command.add_argument(
            "-w", "--warehouse", metavar="DIR", help=_WAREHOUSE_HELP, default=argparse.SUPPRESS
        )
        module.add_arguments(command)
        command.set_defaults(run_command=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    try:
        code = int(options.run_command(options))
        sys.stdout.flush()
    except BrokenPipeError:
        # As in `rankhouse sql ... | head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (RankhouseError, OSError) as error:
        say(f"rankhouse: {error}")
        return Status.WRONG_USAGE if isinstance(error, UsageError) else Status.FAILED
    except KeyboardInterrupt:
        say("rankhouse: interrupted; what was published before is intact")
        return 128 + signal.SIGINT
    return code
