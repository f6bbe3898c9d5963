"""The static site that `serve` keeps current."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from rankhouse.schemas.errors import RankhouseError


@dataclass(frozen=True)
class Site:
    folder: str
    url: str | None = None  # at which the user's own web server shows the folder

    def link(self, page: str) -> str:
        base = quote(self.url, ":/%[]@") if self.url else Path(self.folder).as_uri()
        return f"{base.rstrip('/')}/{page}"

    def update(self, warehouse: Path) -> None:
        """Run the command, since a flow knows nothing of pages."""
        command = [sys.executable, "-P", "-m", "rankhouse", "report"]
        ended = subprocess.run(
            [*command, f"--output={self.folder}", f"--warehouse={warehouse}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if ended.returncode:
            cause = ended.stderr.rpartition("rankhouse: ")[2].strip()
            raise RankhouseError(cause or f"the command ended with status {ended.returncode}")
