"""The Python interface."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec

from rankhouse.flows.dispatch import dispatch
from rankhouse.flows.options import IngestOptions, PathName
from rankhouse.flows.result import IngestResult
from rankhouse.prediction.change import Change, Prediction, parse_names, parse_ranks
from rankhouse.warehouse.layout import warehouse_folder

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

P = ParamSpec("P")


def _taking_fields_of(
    options_type: Callable[P, IngestOptions],
) -> Callable[[Callable[[IngestOptions], IngestResult]], Callable[P, IngestResult]]:
    """Make a function take each option as an argument, also for `help` and type checkers."""

    def decorate(function: Callable[[IngestOptions], IngestResult]) -> Callable[P, IngestResult]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> IngestResult:
            return function(options_type(*args, **kwargs))

        signature = inspect.signature(options_type).replace(return_annotation=IngestResult)
        vars(call)["__signature__"] = signature
        return call

    return decorate


@_taking_fields_of(IngestOptions)
def ingest(options: IngestOptions) -> IngestResult:
    """Load what is new or changed below `paths`. The options are those of `rankhouse ingest`.

    A capture that fails is reported in the result, and the others are published.
    `RankhouseError` means that nothing was changed. It runs as a Prefect flow if a Prefect API
    is configured; `prefect=True` or `False` decides otherwise.
    """
    return dispatch(options)


def connect(warehouse: PathName | None = None) -> "DuckDBPyConnection":
    """Open a warehouse read-only, as it is now. Connect again to see a later ingest."""
    from rankhouse.warehouse.catalog import open_catalog  # DuckDB is slow to import

    return open_catalog(warehouse_folder(warehouse))


def whatif(
    job: str,
    warehouse: PathName | None = None,
    *,
    ranks: str | int | Iterable[int] | None = None,
    op_type: str | Iterable[str] | None = None,
    module: str | Iterable[str] | None = None,
    role: str | Iterable[str] | None = None,
    speedup: float | None = None,
    even: bool = False,
    no_host_delay: bool = False,
) -> Prediction:
    """Predict the mean step of `JOB` or `JOB@RUN` after a change, as `rankhouse whatif` does.

    `RankhouseError` means that nothing fits the selection, or that the replay cannot be trusted.
    """
    from rankhouse.prediction.predict import predict

    kinds = map(parse_names, (op_type, module, role), ("op type", "module", "role"))
    op_types, modules, roles = kinds
    change = Change(parse_ranks(ranks), op_types, modules, roles, speedup, even, no_host_delay)
    with connect(warehouse) as db:
        return predict(db, job, change)
