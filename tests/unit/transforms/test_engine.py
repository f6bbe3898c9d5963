"""How the engine finds a query's inputs, and what makes it compute a table again."""

import re

import pytest

from rankhouse.schemas import TABLES
from rankhouse.schemas.model import Stage
from rankhouse.transforms.engine.definitions import ROOT, definitions, inputs_of, known
from rankhouse.transforms.engine.graph import Graph
from rankhouse.transforms.engine.parser import names_used_by
from rankhouse.transforms.engine.rule import all_rules
from rankhouse.transforms.engine.settings import Settings

VENDOR_NAMES = re.compile(
    r"hcom|hccl|notify_wait|ai_(vector_)?c(ore|pu)|mix_ai|\baclrt|\bai[cv]_|\bnpu|ascend|\bcann\b"
    r"|memcpy|ffts|profilerstep|fractal|flashattention|matmulv",
    re.IGNORECASE,
)


@pytest.mark.parametrize(
    ("query", "inputs"),
    [
        ("SELECT /* the device's peak */ 1 FROM hardware /* isn't it */", "hardware"),
        ("SELECT 'FROM steps' -- JOIN tasks\nFROM \"MFU\", main.runs", "mfu runs"),
        ("SELECT steps, (SELECT 1 FROM links) FROM runs", "links runs"),
        ("WITH steps AS (SELECT 1) FROM steps", ""),
        ("WITH steps AS (FROM steps) FROM steps", "steps"),
        ("WITH a AS (FROM tasks), tasks AS (SELECT 1) FROM a, tasks", "tasks"),
        ("FROM (WITH links AS (SELECT 1) FROM links), links", "links"),
        ("WITH RECURSIVE runs AS (SELECT 1 UNION FROM runs) FROM runs", ""),
        ("SELECT as_ms(1) FROM idle_during('markers')", "as_ms idle_during markers"),
        ("WITH markers AS (SELECT 1) FROM idle_during(markers)", "idle_during"),
        ("FROM query('FROM steps')", "steps"),
        ("SELEKT FROM steps", ""),
    ],
)
def test_inputs_are_what_duckdb_would_read(query, inputs):
    assert known(names_used_by(query)) == inputs.split()


def test_a_python_table_takes_its_inputs_by_the_names_of_its_parameters(run_transform):
    assert inputs_of("_run_assignments") == ["_run_evidence"]
    captures = [{"capture": name, "status": "loaded"} for name in ("late", "early")]
    extents = [{"capture": "late", "start_ns": 10**15}, {"capture": "early", "start_ns": 1}]
    assert run_transform(
        "_run_assignments", "capture, run", _captures=captures, _extents=extents
    ) == [("early", 1), ("late", 2)]


def fingerprints(**settings):
    graph = Graph(Settings(**settings))
    return graph.fingerprints(Stage.CAPTURE) | graph.fingerprints(Stage.JOB)


def test_a_change_to_a_macro_reaches_only_the_tables_that_use_it(edit_definition):
    before = fingerprints()
    edit_definition("_quantile", "floor", "FLOOR")
    assert {name for name, _ in fingerprints().items() - before.items()} == {
        "communication_statistics",
        "host_call_statistics",
        "kernel_statistics",
    }


def test_a_change_to_python_or_to_a_setting_reaches_the_tables_that_depend_on_it(edit_definition):
    before = fingerprints()
    changed = dict(fingerprints(queue_channel_share=0.5).items() - before.items())
    assert "data_queue_summary" in changed and "data_queue_batches" not in changed
    edit_definition("_run_assignments", "900", "901")
    changed = dict(fingerprints().items() - before.items())
    assert changed.keys() >= {"_run_assignments", "captures", "stragglers"}
    assert all(TABLES[name].stage is Stage.JOB for name in changed)


def test_every_file_defines_a_declared_table_or_the_helper_of_its_name():
    paths = [path for path in ROOT.rglob("*.sql") if "rules" not in path.relative_to(ROOT).parts]
    assert all(definitions()[path.stem].path == path for path in paths), "two files share a name"
    for name, definition in definitions().items():
        created = definition.helper and definition.helper[2].partition("(")[0]
        assert created == (None if name in TABLES else name)
    undefined = {name for name, table in TABLES.items() if table.stage is not Stage.BASE}
    assert undefined - definitions().keys() == {"_capture_rule_results", "_run_rule_results"}


def test_only_staging_and_a_vendors_own_rules_know_its_names():
    neutral = {
        name: definition.text
        for name, definition in definitions().items()
        if "staging" not in definition.path.relative_to(ROOT).parts
    }
    neutral |= {r.name: r.sql for r in all_rules(Settings()) if "vendor" not in dict(r.applies_to)}
    assert {
        name: found for name, sql in neutral.items() if (found := VENDOR_NAMES.findall(sql))
    } == {}
    assert VENDOR_NAMES.search(definitions()["_classified_tasks"].text)
