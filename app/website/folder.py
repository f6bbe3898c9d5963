"""The folder of a site. A list of its pages tells which are current, and ours to delete."""

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path

from rankhouse.files import write_text
from rankhouse.schemas.errors import RankhouseError

_LIST = ".rankhouse-site.json"
_JOB_PAGE = re.compile(r"job-[a-z0-9-]+/(index|run-\d+)\.html")


class SiteFolder:
    def __init__(self, path: Path) -> None:
        self._path, self.written, self.wanted = path, 0, set[str]()
        listed = path / _LIST
        if path.is_file():
            raise RankhouseError(f"{path} is a file; without a job, -o takes the site's folder")
        if (path / "index.html").exists() and not listed.exists():
            raise RankhouseError(
                f"{path} holds an index.html that is not ours. Name another folder"
            )
        try:
            self._digests = dict(json.loads(listed.read_bytes())) if listed.exists() else {}
        except (TypeError, ValueError) as error:
            raise RankhouseError(
                f"{listed} is damaged. Delete the site, and write it again"
            ) from error
        if not listed.exists():
            self.save()

    def put(self, name: str, made_from: str, render: Callable[[], str] | None = None) -> None:
        """Write a page unless `made_from` is as it was. Without `render`, that is its text."""
        self.wanted.add(name)
        digest = hashlib.sha256(made_from.encode()).hexdigest()[:24]
        if self._digests.get(name) != digest or not (self._path / name).exists():
            write_text(self._path / name, render() if render else made_from)
            self._digests[name] = digest
            self.written += 1

    def remove_unwanted(self) -> None:
        for name in sorted(self._digests.keys() - self.wanted):
            page = self._path / name
            if _JOB_PAGE.fullmatch(name) and page.exists():
                page.unlink()
                if not any(page.parent.iterdir()):
                    page.parent.rmdir()
            del self._digests[name]

    def save(self) -> None:
        listed, text = self._path / _LIST, json.dumps(self._digests)
        if not listed.exists() or listed.read_text("utf-8") != text:
            write_text(listed, text)
