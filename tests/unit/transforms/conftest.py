import pytest

from rankhouse.schemas import TABLES
from rankhouse.transforms.engine.advisor import apply_rules
from rankhouse.transforms.engine.definitions import is_stored
from rankhouse.transforms.engine.graph import Graph
from rankhouse.transforms.engine.rule import SCOPES
from rankhouse.transforms.engine.runner import derive
from rankhouse.transforms.engine.session import Session
from rankhouse.transforms.engine.settings import Settings

IDENTITY = {"job": "job", "rank": 0, "capture": "capture"}
HEALTHY = {
    "vendor": "ascend",
    "complete": True,
    "impossible_counters": False,
    "op_class": "other",
    "part": "free",
}


@pytest.fixture
def session_with(tmp_path):
    """Open a session whose tables hold these rows. Job, rank, capture and seq may be left out."""
    sessions = []

    def build(settings=None, **tables):
        sessions.append(Session(["job"], {}, settings or Settings(), tmp_path, 10**9))
        for name, given in ({"_captures": [{"status": "loaded"}]} | tables).items():
            filled = [IDENTITY | HEALTHY | {"seq": seq} | row for seq, row in enumerate(given)]
            sessions[-1].provide(TABLES[name], filled)
        return sessions[-1]

    yield build
    for session in sessions:
        session.close()


@pytest.fixture
def run_transform(session_with, tmp_path):
    """Compute one table or view from the given rows, and return the named columns as tuples."""

    def run(name, columns, settings=None, **tables):
        session = session_with(settings, **tables)
        if is_stored(name):
            derive(session, [name], tmp_path)
        session.need([name])
        return session.execute(f"SELECT {columns} FROM {name}").fetchall()

    return run


@pytest.fixture
def rule_results(session_with):
    """Apply the rules of one scope to the given rows, and return all their results."""

    def apply(scope, settings=None, **tables):
        session, results = session_with(settings, **tables), SCOPES[scope].results
        session.need(Graph(session.settings).inputs(results.name))
        return apply_rules(session, results).to_pylist()

    return apply
