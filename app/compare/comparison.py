"""Match the costs of two runs and take their differences."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from rankhouse.compare.caveats import caveats, objections, of_two_vendors
from rankhouse.compare.changes import Change, Comparison, MemoryChange, OpChange, Side
from rankhouse.compare.sides import Run, Selection, describe_runs, query
from rankhouse.formatting import STEP_PARTS
from rankhouse.lookup import records
from rankhouse.schemas.errors import RankhouseError, unknown

_SIGMAS = 3
_ALL = Selection()
_OPS = ("compute", "communication")
_OTHER_KINDS = {"framework_op": "framework ops", "module": "modules", "host_call": "host calls"}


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
    error_ns: float | None = None


def compare(
    db: DuckDBPyConnection,
    base_name: str,
    new_name: str,
    phase: str | None = None,
    *,
    of_base: Selection = _ALL,
    of_new: Selection = _ALL,
) -> Comparison:
    """Compare two runs, each named as JOB, JOB@RUN or JOB@prev. Servers are compared in a phase."""
    runs = describe_runs(db, (base_name, of_base), (new_name, of_new))
    by_class = of_two_vendors(*runs)
    phase = _common_phase(*runs, phase)
    matching = {
        "phase": phase,
        "by_class": by_class,
        "by_type": all(run["has_types"] for run in runs),
        "by_shape": all(run["has_shapes"] for run in runs) and not by_class,
        "by_role": all(run["has_roles"] for run in runs),
    }
    base, new = (_costs(db, run, matching) for run in runs)
    history = _noise_between_runs(db, *runs, phase)

    def part(column: str, name: str) -> Change:
        key = _Key("part", column)
        return _change(name, base.get(key, _Cost()), new.get(key, _Cost()), history.get(None))

    # A run without kernels cannot show that an op is gone, nor one without stacks that a module is.
    base_kinds, new_kinds = (
        {key.kind for key in costs}.union(_OPS if run["has_kernels"] else ())
        for run, costs in zip(runs, (base, new), strict=True)
    )
    changes = {
        key: _op_change(key, base.get(key, _Cost()), new.get(key, _Cost()), history)
        for key in base | new
        if key.kind in base_kinds & new_kinds
    }
    largest_first = sorted(changes, key=lambda key: (-abs(changes[key].change_ns), str(key)))

    def listed(*kinds: str, whole_type: bool = True) -> list[OpChange]:
        return [changes[k] for k in largest_first if k.kind in kinds and k.whole_type == whole_type]

    one_sided = [
        f"only {'BASE' if kind in base_kinds else 'NEW'} records {name}, so they are not compared"
        for kind, name in _OTHER_KINDS.items()
        if kind in base_kinds ^ new_kinds
    ]
    step = part("step_ns", "step")
    return Comparison(
        base=_side(runs[0]),
        new=_side(runs[1]),
        warnings=[*caveats(*runs, phase), *one_sided],
        change_percent=100 * step.change_ns / step.base_ns,
        step=step,
        parts=[part(column, name) for column, name in STEP_PARTS.items()],
        op_types=listed(*_OPS),
        ops=listed(*_OPS, whole_type=False),
        phase=phase,
        framework_ops=listed("framework_op"),
        modules=listed("module"),
        host_calls=listed("host_call"),
        memory=_memory(db, runs),
        phases=[own for own in runs[0]["phases"] if own in runs[1]["phases"]],
        cannot_judge=list(objections(*runs)),
    )


def _side(run: Run) -> Side:
    ranks = len(run["ranks"]) if run["ranks"] else run["ranks_loaded"]
    return Side(run["job"], run["run"], ranks, len(run["chosen_steps"] or ()) or run["steps"])


def _common_phase(base: Run, new: Run, wanted: str | None) -> str | None:
    """Without a wish, take the base's commonest phase that both runs have."""
    common: list[str] = [phase for phase in base["phases"] if phase in new["phases"]]
    if wanted and wanted not in common:
        raise unknown(f"phase {wanted} in both runs", common)
    if base["phases"] and new["phases"] and not common:
        was, now = (" and ".join(run["phases"]) for run in (base, new))
        raise RankhouseError(f"the runs have no phase in common: BASE has {was}, and NEW {now}")
    return wanted or next(iter(common), None)


def _costs(db: DuckDBPyConnection, run: Run, matching: dict[str, Any]) -> dict[_Key, _Cost]:
    costs = {
        _Key(*(row[field] for field in _Key._fields)): _Cost(
            *(row[field] for field in _Cost._fields)
        )
        for row in query(db, "costs", run, steps=run["chosen_steps"], **matching)
    }
    if not costs.get(_Key("part", "step_ns"), _Cost()).total_ns:
        kind = f"{matching['phase']} step" if matching["phase"] else "step"
        raise RankhouseError(f"what was chosen of {run['job']}@{run['run']} holds no whole {kind}")
    return costs


def _noise_between_runs(
    db: DuckDBPyConnection, base: Run, new: Run, phase: str | None
) -> dict[str | None, float]:
    """Return how much each main op type varies in the history, as a share; under None, the step."""
    if (base["job"], base["run"]) == (new["job"], new["run"]):
        return {}
    sql = "FROM gate_metrics WHERE job = ? AND run = ? AND noise IS NOT NULL AND metric != 'memory'"
    for run in (base, new):
        if rows := records(db, sql, [run["job"], run["run"]]):
            return {
                row["name"] if row["metric"] == "op_type" else None: row["noise"]
                for row in rows
                if row["metric"] != "phase" or row["name"] == phase
            }
    return {}


def _memory(db: DuckDBPyConnection, runs: Sequence[Run]) -> list[MemoryChange]:
    base, new = ({r["holder"]: r["size_bytes"] for r in query(db, "memory", run)} for run in runs)
    sizes = ((name, base.get(name, 0), new.get(name, 0)) for name in base | new if base and new)
    changes = (MemoryChange(name, was, now, now - was) for name, was, now in sizes)
    return sorted(
        changes, key=lambda each: (each.name != "peak", -abs(each.change_bytes), each.name)
    )


def _change(name: str, base: _Cost, new: _Cost, between_runs: float | None) -> Change:
    # To the nanosecond: the order of a sum must not make equal runs differ.
    change_ns = round(new.total_ns - base.total_ns)
    noises = [cost.spread_ns for cost in (base, new) if cost.spread_ns is not None]
    if errors := [cost.error_ns for cost in (base, new) if cost.error_ns is not None]:
        noises.append(_SIGMAS * math.hypot(*errors))
    if between_runs is not None:
        noises.append(_SIGMAS * math.sqrt(2) * between_runs * abs(base.total_ns))
    noise_ns = round(max(noises)) if noises else None
    beyond_noise = None if noise_ns is None else abs(change_ns) > noise_ns
    return Change(
        name, round(base.total_ns), round(new.total_ns), change_ns, noise_ns, beyond_noise
    )


def _op_change(key: _Key, base: _Cost, new: _Cost, history: Mapping[str | None, float]) -> OpChange:
    change = _change(key.name, base, new, history.get(key.name, history.get(None)))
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
