"""What has been released stays: the public surface, and the format of a warehouse.

promised.txt only ever grows. Run this file to add what is new.
"""

import argparse
import dataclasses
import inspect
from pathlib import Path

import rankhouse
from rankhouse.cli import build_parser
from rankhouse.schemas import PUBLIC_TABLES, TABLES
from rankhouse.schemas.bookkeeping import CAPTURE_FACTS, READ_PROBLEMS
from rankhouse.schemas.model import Stage
from rankhouse.transforms.settings import Settings
from rankhouse.warehouse.manifest import CaptureRecord, Job, Part
from rankhouse.warehouse.state import FORMAT_VERSION, State

PROMISED = Path(__file__).with_name("promised.txt")


def public_surface():
    from rankhouse.flows import ingest as flow

    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    for name, command in commands.choices.items():
        flags = (flag for action in command._actions for flag in action.option_strings)
        yield f"command {name}", set(flags)
    for name, value in {
        **{n: getattr(rankhouse, n) for n in rankhouse.__all__},
        "flow": flow.fn,
    }.items():
        if inspect.isfunction(value):
            yield f"python {name}", set(inspect.signature(value).parameters)
        else:
            members = {*vars(value), *getattr(value, "__annotations__", ())}
            yield f"python {name}", {member for member in members if not member.startswith("_")}
    for table in PUBLIC_TABLES:
        yield f"table {table.name}", {f"{c.name}:{c.type.replace(' ', '')}" for c in table.columns}


def stored_format():
    """What cannot be computed again without the sources."""
    for table in TABLES.values():
        if table.stage is Stage.BASE and table not in (CAPTURE_FACTS, READ_PROBLEMS):
            yield f"format{FORMAT_VERSION} {table.name}", {c.name for c in table.stored_columns}
    for record in (State, Settings, Job, Part, CaptureRecord):
        yield (
            f"format{FORMAT_VERSION} {record.__name__}",
            {f.name for f in dataclasses.fields(record)},
        )


def promised():
    lines = (line.partition(" =") for line in PROMISED.read_text().splitlines())
    return {name: set(members.split()) for name, _, members in lines}


def test_nothing_public_has_gone_and_nothing_new_is_unlisted():
    assert dict(public_surface()) == {n: m for n, m in promised().items() if "format" not in n[:6]}


def test_a_change_to_what_is_stored_has_a_new_format_version():
    for name, members in stored_format():
        assert promised().get(name) == members, name


if __name__ == "__main__":
    merged = promised()
    for name, members in public_surface():
        merged[name] = merged.get(name, set()) | members
    merged = dict(stored_format()) | merged
    lines = (" ".join([name, "=", *sorted(merged[name])]) for name in sorted(merged))
    PROMISED.write_text("\n".join(lines) + "\n")
