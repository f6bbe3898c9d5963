"""The conventions of the vendor's CSV files, as SQL."""

import re
from collections.abc import Mapping
from pathlib import Path

from duckdb import DuckDBPyConnection

from rankhouse.exports.destination import copy
from rankhouse.exports.selection import CaptureRow

NO_MODEL = 4294967295
_FORMULA_START = r"^[=+\-@\t\r]"
_FIRST_RELEASE_WITH_DEVICE_ID = (8, 3)


def text(column: str) -> str:
    """Write text. A leading apostrophe keeps a spreadsheet from running it as a formula."""
    return rf"regexp_replace({column}, '{_FORMULA_START}', '''\0')"


def shapes(column: str) -> str:
    return f"""'"' || {column} || '"'"""


def rounded(number: str) -> str:
    return f"round({number}, 3)"


def microseconds(nanoseconds: str) -> str:
    return rounded(f"{nanoseconds} / 1000")


def instant(nanoseconds: str) -> str:
    """Write a timestamp in µs, exactly. The tab keeps a spreadsheet from rounding it."""
    return f"({nanoseconds}::DECIMAL(19) * 0.001)::VARCHAR || chr(9)"


def device_column(capture: CaptureRow, value: str | None = None) -> dict[str, str]:
    """Return the Device_id column if the capture's own release of CANN writes one."""
    release = tuple(map(int, re.findall(r"\d{1,6}", capture.cann_version or "")[:2]))
    if release < _FIRST_RELEASE_WITH_DEVICE_ID:
        return {}
    return {"Device_id": value or ("NULL" if capture.device_id is None else str(capture.device_id))}


def write_csv(
    db: DuckDBPyConnection, path: Path, columns: Mapping[str, str], rows: str, order: str
) -> list[Path]:
    """Write the SQL expressions in `columns` under their titles."""
    listed = ", ".join(f"{value} AS {_title(title)}" for title, value in columns.items())
    # A title can equal a column's name, and a bare name in ORDER BY would mean the title.
    keys = ", ".join(f"source.{key}" for key in order.split(", "))
    query = f"SELECT {listed} FROM {rows} AS source ORDER BY {keys}"
    return [copy(db, query, path, r"FORMAT csv, HEADER, NULLSTR 'N/A', NEW_LINE '\r\n'")]


def _title(title: str) -> str:
    return '"{}"'.format(re.sub(_FORMULA_START, r"'\g<0>", title).replace('"', '""'))
