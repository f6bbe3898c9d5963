"""List the tables, or the columns of one.

Example: rankhouse tables kernel_details
"""

import argparse

from rankhouse.cli.options import Status
from rankhouse.cli.output import print_table
from rankhouse.schemas import PUBLIC_TABLES
from rankhouse.schemas.errors import RankhouseError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", metavar="TABLE", help="show this table's columns")


def run(options: argparse.Namespace) -> Status:
    tables = {table.name: table for table in PUBLIC_TABLES}
    if options.table is None:
        first_sentences = [(name, tables[name].doc.split(". ")[0].rstrip(".")) for name in tables]
        print_table(("table", "content"), sorted(first_sentences))
    elif table := tables.get(options.table.lower()):
        print(f"{table.name}: {table.doc}\n")
        print_table(
            ("column", "type", "meaning"), [(c.name, c.type, c.doc) for c in table.catalog_columns]
        )
    else:
        raise RankhouseError(
            f"there is no table {options.table!r}. The tables are: {', '.join(sorted(tables))}"
        )
    return Status.DONE
