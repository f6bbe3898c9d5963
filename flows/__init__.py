"""The pipeline, and the Prefect flow and schedule that drive it.

`ingest`, the flow, is imported on first use: Prefect takes seconds to import, and neither a
worker nor a one-off command needs it.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rankhouse.flows.prefect.flow import ingest

__all__ = ["ingest"]


def __getattr__(name: str) -> object:
    if name != "ingest":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from rankhouse.flows.prefect.flow import ingest

    return ingest
