"""The quick search for a built-in query's inputs agrees with DuckDB's parser."""

from rankhouse.transforms.engine.definitions import built_in_rules, definitions, known
from rankhouse.transforms.engine.mentions import names_in
from rankhouse.transforms.engine.parser import names_used_by
from rankhouse.transforms.engine.settings import Settings


def queries():
    yield from built_in_rules().items()
    for name, definition in definitions().items():
        if helper := definition.helper:
            is_expression = helper[1] == "MACRO" and not helper[3]
            yield name, "SELECT " * is_expression + definition.text[helper.end() :]
        elif definition.path.suffix == ".sql":
            yield name, definition.text


def inputs(names):
    return {*known(names), *names & Settings().variables().keys()}


def test_both_find_the_same_inputs_of_every_built_in_query():
    assert all(names_used_by(query) for _, query in queries() if "JOIN" in query)
    differences = {
        name: inputs(names_in(query)) ^ inputs(names_used_by(query)) for name, query in queries()
    }
    assert {name: own for name, own in differences.items() if own} == {}
