"""Match the costs of two runs and take their differences."""

from dataclasses import asdict, dataclass
from importlib.resources import files
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from rankhouse.compare.caveats import caveats, of_two_vendors
from rankhouse.formatting import STEP_PARTS
from rankhouse.lookup import find_run, records
from rankhouse.schemas.errors import RankhouseError, unknown


class _Key(NamedTuple):
    kind: str
    name: str
    whole_type: bool = True
    task_type: str | None = None
    input_shapes: str | None = None
    input_data_types: str | None = None
    group: str | None = None


class _Cost(NamedTuple):
    calls: float = 0
    total_ns: float = 0
    spread_ns: float | None = None


@dataclass(frozen=True)
class Side:
    job: str
    run: int
    ranks: int
    steps: int


@dataclass(frozen=True)
class Change:
    """Times are those of the mean step of a rank."""

    name: str
    base_ns: int
    new_ns: int
    change_ns: int
    noise_ns: int | None
    """The wider of the two runs' spreads between ranks; None if no two ranks can be compared."""
    beyond_noise: bool | None


@dataclass(frozen=True)
class OpChange(Change):
    kind: str
    task_type: str | None
    input_shapes: str | None
    input_data_types: str | None
    group: str | None
    status: str
    base_calls: float
    new_calls: float
    from_count_ns: int
    from_time_per_call_ns: int


@dataclass(frozen=True)
class Comparison:
    base: Side
    new: Side
    warnings: list[str]
    change_percent: float
    step: Change
    parts: list[Change]
    op_types: list[OpChange]
    ops: list[OpChange]
    phase: str | None


def compare(
    db: DuckDBPyConnection, base_name: str, new_name: str, phase: str | None = None
) -> Comparison:
    """Compare two runs, each named as JOB or JOB@RUN. Servers are compared in one phase."""
    runs = [_describe(db, base_name), _describe(db, new_name)]
    by_class = of_two_vendors(*runs)
    phase = _common_phase(runs[0], runs[1], phase)
    matching = {
        "phase": phase,
        "by_class": by_class,
        "by_type": all(run["has_types"] for run in runs),
        "by_shape": all(run["has_shapes"] for run in runs) and not by_class,
        "by_role": all(run["has_roles"] for run in runs),
    }
    base, new = (_costs(db, run, matching) for run in runs)

    def part(column: str, name: str) -> Change:
        key = _Key("part", column)
        return _change(name, base.get(key, _Cost()), new.get(key, _Cost()))

    # A run without kernels cannot show that an op is gone.
    known_kinds = set.intersection(
        *(
            {"compute", "communication"} if run["has_kernels"] else {key.kind for key in costs}
            for run, costs in zip(runs, (base, new), strict=True)
        )
    ) - {"part"}
    changes = {
        key: _op_change(key, base.get(key, _Cost()), new.get(key, _Cost()))
        for key in base | new
        if key.kind in known_kinds
    }
    largest_first = sorted(changes, key=lambda key: (-abs(changes[key].change_ns), str(key)))
    step = part("step_ns", "step")
    base_side, new_side = (
        Side(run["job"], run["run"], run["ranks_loaded"], run["steps"]) for run in runs
    )
    return Comparison(
        base=base_side,
        new=new_side,
        warnings=list(caveats(runs[0], runs[1], phase)),
        change_percent=100 * step.change_ns / step.base_ns,
        step=step,
        parts=[part(column, name) for column, name in STEP_PARTS.items()],
        op_types=[changes[key] for key in largest_first if key.whole_type],
        ops=[changes[key] for key in largest_first if not key.whole_type],
        phase=phase,
    )


def _common_phase(base: dict[str, Any], new: dict[str, Any], wanted: str | None) -> str | None:
    """Without a wish, take the base's commonest phase that both runs have."""
    common: list[str] = [phase for phase in base["phases"] if phase in new["phases"]]
    if wanted and wanted not in common:
        raise unknown(f"phase {wanted} in both runs", common)
    if base["phases"] and new["phases"] and not common:
        was, now = (" and ".join(run["phases"]) for run in (base, new))
        raise RankhouseError(f"the runs have no phase in common: BASE has {was}, and NEW {now}")
    return wanted or next(iter(common), None)


def _query(db: DuckDBPyConnection, name: str, **parameters: Any) -> list[dict[str, Any]]:
    return records(db, (files(__package__) / name).read_text("utf-8"), parameters)


def _describe(db: DuckDBPyConnection, name: str) -> dict[str, Any]:
    job, run = find_run(db, name)
    (description,) = _query(db, "run.sql", job=job, run=run)
    if not description["step_ns"]:
        raise RankhouseError(
            f"run {run} of job {job!r} has no steps to compare: its captures hold no complete "
            "step. `rankhouse status JOB` shows what they lack"
        )
    return description


def _costs(
    db: DuckDBPyConnection, run: dict[str, Any], matching: dict[str, Any]
) -> dict[_Key, _Cost]:
    return {
        _Key(*(row[field] for field in _Key._fields)): _Cost(
            *(row[field] for field in _Cost._fields)
        )
        for row in _query(db, "costs.sql", job=run["job"], run=run["run"], **matching)
    }


def _change(name: str, base: _Cost, new: _Cost) -> Change:
    # To the nanosecond: the order of a sum must not make equal runs differ.
    change_ns = round(new.total_ns - base.total_ns)
    spreads = [cost.spread_ns for cost in (base, new) if cost.spread_ns is not None]
    noise_ns = round(max(spreads)) if spreads else None
    beyond_noise = None if noise_ns is None else abs(change_ns) > noise_ns
    return Change(
        name, round(base.total_ns), round(new.total_ns), change_ns, noise_ns, beyond_noise
    )


def _op_change(key: _Key, base: _Cost, new: _Cost) -> OpChange:
    change = _change(key.name, base, new)
    if base.calls and new.calls:
        status = "matched"
        from_count_ns = round((new.calls - base.calls) * base.total_ns / base.calls)
    else:
        status = "appeared" if new.calls else "vanished"
        from_count_ns = change.change_ns
    return OpChange(
        **asdict(change),
        kind=key.kind,
        task_type=key.task_type,
        input_shapes=key.input_shapes,
        input_data_types=key.input_data_types,
        group=key.group,
        status=status,
        base_calls=base.calls,
        new_calls=new.calls,
        from_count_ns=from_count_ns,
        from_time_per_call_ns=change.change_ns - from_count_ns,
    )
