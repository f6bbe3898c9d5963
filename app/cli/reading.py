"""Open the warehouse for a command that only reads it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rankhouse.schemas.errors import RankhouseError
from rankhouse.warehouse.layout import DATA_FOLDER, warehouse_folder

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@contextmanager
def reading(warehouse: str | None) -> Iterator["DuckDBPyConnection"]:
    """Connect. If a query fails on a stored file, say how to mend that."""
    import duckdb  # slow to import

    from rankhouse.warehouse.catalog import open_catalog, repair_advice

    root = warehouse_folder(warehouse)
    with open_catalog(root) as db:
        try:
            yield db
        except duckdb.Error as error:
            message = f"a query failed, perhaps on a damaged file: {error}\n{repair_advice(root)}"
            raise RankhouseError(message) from error
        except RankhouseError as error:
            if isinstance(error.__cause__, duckdb.Error) and str(root / DATA_FOLDER) in str(error):
                raise RankhouseError(f"{error}\n{repair_advice(root)}") from error
            raise
