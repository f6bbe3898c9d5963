"""Writing a CSV file as the vendor does."""

import csv
from collections.abc import Iterable
from pathlib import Path

from .recording import microseconds


def write_csv(path: Path, header: str, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header.split(","))
        writer.writerows(rows)


def timestamp(nanoseconds: int | None) -> str:
    return "" if nanoseconds is None else microseconds(nanoseconds) + "\t"
