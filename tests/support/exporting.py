"""Run `rankhouse export` within this process, and read what it wrote."""

import csv
import io
import json
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from rankhouse.cli import main


@dataclass
class Exported:
    status: int
    files: list[Path]  # as printed
    messages: str
    folder: Path

    @property
    def names(self):
        return [file.relative_to(self.folder).as_posix() for file in self.files]

    @property
    def content(self):
        assert self.status == 0, self.messages
        (file,) = self.files
        return read_rows(file) if file.suffix == ".csv" else json.loads(file.read_text())


def export(warehouse, kind, job, to=None, **filters):
    folder = to or Path(tempfile.mkdtemp(dir=warehouse.parent), "out")
    flags = [f"--{name}={value}" for name, value in filters.items()]
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors:
        status = main(
            ["export", kind, "-w", str(warehouse), "--job", job, "-o", str(folder), *flags]
        )
    return Exported(status, list(map(Path, out.getvalue().splitlines())), errors.getvalue(), folder)


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
