"""Ascend NPU profiles in a DuckDB warehouse.

    result = rankhouse.ingest("/profiles", "wh")
    rankhouse.connect("wh").sql("SELECT * FROM findings").show()

The names here, and the Prefect flow `rankhouse.flows.ingest`, are the public Python interface.
"""

from rankhouse.api import connect, ingest, whatif
from rankhouse.flows.result import CaptureResult, IngestResult
from rankhouse.prediction.change import Prediction
from rankhouse.schemas.errors import Problem, RankhouseError

__all__ = [
    "CaptureResult",
    "IngestResult",
    "Prediction",
    "Problem",
    "RankhouseError",
    "connect",
    "ingest",
    "whatif",
]
