"""What a reader raises, and where it notes the things it can read past."""

import errno
from dataclasses import dataclass, field
from pathlib import Path

from rankhouse.schemas.errors import Problem, RankhouseError

_TRANSIENT_ERRNOS = {
    errno.EAGAIN,
    errno.EBUSY,
    errno.ECONNRESET,
    errno.EINTR,
    errno.EIO,
    errno.ENOTCONN,
    errno.ESTALE,
    errno.ETIMEDOUT,
}


class SourceError(RankhouseError):
    """A file cannot be used, and reading it again would not help."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path.name}: {self.cause}"

    def as_problem(self) -> Problem:
        return Problem(str(self.path), "error", str(self))


class NoDataError(SourceError):
    """A capture's files could all be read, but they hold nothing to load."""


class LimitError(SourceError):
    """A file is past one of the stated limits, so its whole capture is refused."""


def is_transient(error: BaseException) -> bool:
    """Whether this is the kind of failure that a network filesystem recovers from."""
    return isinstance(error, OSError) and error.errno in _TRANSIENT_ERRNOS


@dataclass
class Notes:
    """The warnings about one capture. Each message is prefixed with its file's name."""

    problems: list[Problem] = field(default_factory=list)
    incomplete: bool = False

    def doubt(self, path: Path, message: str) -> None:
        """Note something odd that cost no data."""
        self._add(Problem(str(path), "warning", f"{path.name}: {message}"))

    def loss(self, path: Path, message: str) -> None:
        """Note rows or values that are missing, which makes the capture `partial`."""
        self._add(Problem(str(path), "warning", f"{path.name}: {message}", is_loss=True))
        self.incomplete = True

    def _add(self, problem: Problem) -> None:
        if problem not in self.problems:
            self.problems.append(problem)
