"""The input formats, by the name that their sources carry."""

from typing import Any

from rankhouse.sources.ascend.format import Ascend
from rankhouse.sources.format import Format
from rankhouse.sources.kineto.format import Kineto

FORMATS: dict[str, Format[Any]] = {"ascend": Ascend(), "kineto": Kineto()}
