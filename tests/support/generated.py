"""Reading generated captures without the product's readers."""

import csv
import json
import sqlite3
from collections import defaultdict
from contextlib import closing
from decimal import Decimal

from rankhouse.synthetic import write_cluster

OUTPUT = "ASCEND_PROFILER_OUTPUT"


def outputs(folder, cluster):
    """Write both forms, and return each capture's output folder."""
    return [capture / OUTPUT for capture in write_cluster(folder, cluster, "both")]


def database(output):
    return next(output.glob("ascend_*.db"))


def query(path, sql):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
        return connection.execute(sql).fetchall()


def tables(path):
    return {name for (name,) in query(path, "SELECT name FROM sqlite_master")}


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def slices(output):
    return [event for event in read_json(output / "trace_view.json") if event["ph"] == "X"]


def nanoseconds(microseconds):
    return int(Decimal(str(microseconds)) * 1000)


def collectives(timelines):
    """Return the ops and kernels that are truly one collective, each as {rank: its part}."""
    members = defaultdict(dict)
    for timeline in timelines:
        for work in (*timeline.communication_ops, *timeline.kernels):
            if work.collective_id is not None:
                members[work.collective_id][timeline.rank] = work
    return list(members.values())
