"""Find the names that a built-in query depends on, by its words alone.

DuckDB's parser takes each process a third of a second for all the built-in SQL. This knows only the
way in which that SQL is written, and a test holds it to the parser's answers.
"""

import re

_NOT_CODE = re.compile(r"--[^\n]*|'(?:[^']|'')*'")
_CTE = re.compile(r"\b(\w+)(?: \([\w, ]+\))? AS (?:(?:NOT )?MATERIALIZED )?\(")
_TABLE = re.compile(r"(?<!DISTINCT )\b(?:FROM|JOIN)\s+(\w+)")
_CALL = re.compile(r"\b(\w+)\(")
_TABLE_FUNCTION_OR_VARIABLE = re.compile(r"\b(?:(?:FROM|JOIN)\s+\w+|getvariable)\(([\w', ]*)\)")


def names_in(query: str) -> frozenset[str]:
    """Return the tables, functions and variables. A CTE hides a table of its name."""
    # Of the texts, only those of one word can be a name.
    code = _NOT_CODE.sub(lambda text: text[0] if text[0].strip("'").isidentifier() else " ", query)
    arguments = re.findall(r"\w+", " ".join(_TABLE_FUNCTION_OR_VARIABLE.findall(code)))
    tables = {*_TABLE.findall(code), *arguments} - {*_CTE.findall(code)}
    return frozenset(name.lower() for name in (*tables, *_CALL.findall(code)))
