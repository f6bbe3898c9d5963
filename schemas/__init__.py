"""Every table, declared once. Parquet types, catalog comments and the docs come from here."""

from rankhouse.schemas import (
    bookkeeping,
    details,
    evidence,
    gates,
    raw,
    recorded,
    replay,
    staging,
    summaries,
    views,
)
from rankhouse.schemas.model import Table

TABLES: dict[str, Table] = {
    table.name: table
    for module in (
        bookkeeping,
        details,
        summaries,
        replay,
        evidence,
        gates,
        views,
        recorded,
        raw,
        staging,
    )
    for table in vars(module).values()
    if isinstance(table, Table)
}
PUBLIC_TABLES = tuple(table for table in TABLES.values() if table.is_public)
