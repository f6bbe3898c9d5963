"""Find the nodes that the user means, or say which ones there are."""

import re
from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from rankhouse.flows.wording import name_ranks
from rankhouse.prediction.change import Change
from rankhouse.schemas.errors import RankhouseError, unknown
from rankhouse.transforms.engine.sql_text import literal

_OP_TYPES = """
    SELECT coalesce(op_type, name) FROM kernel_details WHERE kind != 'schedule'
    GROUP BY 1 ORDER BY sum(duration_ns) DESC, 1
"""
_ROLES = "SELECT DISTINCT coalesce(role, 'unknown') FROM _op_transits ORDER BY 1"


def on_chosen_ranks(db: DuckDBPyConnection, change: Change) -> str:
    """Return a condition on `_replay_nodes`."""
    if not change.ranks:
        return "true"
    known = _column(db, "SELECT DISTINCT rank FROM _rank_steps WHERE has_kernels")
    if lacking := set(change.ranks).difference(map(int, known)):
        raise RankhouseError(
            f"the run has no whole step with kernels from {name_ranks(lacking)}. It has them from "
            f"{name_ranks(map(int, known))}"
        )
    return f"rank IN (SELECT unnest({list(change.ranks)}))"


def of_chosen_kind(db: DuckDBPyConnection, change: Change) -> str | None:
    """Return a condition on `_replay_nodes`, or None if no op type, module or role is named."""
    conditions = []
    if change.op_types:
        named = _spelt(change.op_types, _column(db, _OP_TYPES), "op type")
        conditions.append(f"coalesce(op_type, name) IN ({named})")
    if change.modules:
        paths = _column(db, "SELECT DISTINCT module FROM module_time ORDER BY 1")
        named = ", ".join(literal(path) for name in change.modules for path in _below(name, paths))
        # An op that a module starts has its place in a collective of many, so only kernels count.
        conditions.append(f"module IN ({named}) AND NOT is_op")
    if change.roles:
        named = _spelt(change.roles, _column(db, _ROLES), "role")
        conditions.append(f"is_op AND NOT is_fused AND coalesce(role, 'unknown') IN ({named})")
    return " AND ".join(conditions) or None


def _below(name: str, paths: Sequence[str]) -> list[str]:
    """Return the paths in or below a module. A class without its number means all of that class."""
    if not paths:
        raise RankhouseError("the run's kernels have no modules: profile with with_stack=True")
    parts = (rf"{re.escape(part)}(_\d+)?" for part in name.strip("/").split("/"))
    pattern = re.compile(f"(^|/){'/'.join(parts)}(/|$)", re.IGNORECASE)
    if not (found := [path for path in paths if pattern.search(path)]):
        raise unknown(f"module {name!r} in the run", dict.fromkeys(p.split("/")[-1] for p in paths))
    return found


def _column(db: DuckDBPyConnection, query: str) -> list[str]:
    return [str(value) for (value,) in db.execute(query).fetchall() if value is not None]


def _spelt(typed: Sequence[str], known: Sequence[str], what: str) -> str:
    """List, as SQL, the known names that were typed. One text may hold several, with commas."""
    found = []
    for text in typed:
        for name in [text] if text in known else text.split(","):
            if not (own := [each for each in known if _plain(each) == _plain(name)]):
                raise unknown(f"{what} {name.strip()!r} in the run", known)
            found += own
    return ", ".join(map(literal, found))


def _plain(name: str) -> str:
    """Make `allreduce` the same as `hcom_allReduce_`."""
    return re.sub(r"^hcom|[_\s]", "", name.strip().lower())
