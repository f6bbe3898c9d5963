"""No query needs memory that grows with the square of the number of ranks."""

import pytest

from rankhouse.transforms.engine.definitions import definitions

RANKS = range(6000)  # a list of them for each would take 288 MB
MEMORY = "SET memory_limit = '100MB'"


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ("[5]", "rank 5"),
        ("[5, NULL, 5]", "rank 5"),
        ("[7, 3, 2, 1, 0, 9, 10]", "ranks 0-3, 7, 9, 10"),
        ("range(0, 20, 2) || [19]", "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 3 more"),
        ("range(100_000)", "ranks 0-99999"),
        ("[]::BIGINT[]", None),
        ("NULL::BIGINT[]", None),
    ],
)
def test_ranks_are_named_in_ranges(session_with, numbers, text):
    session = session_with()
    session.need(["as_numbered"])
    session.execute(MEMORY)
    assert session.execute(f"SELECT as_numbered('rank', {numbers})").fetchall() == [(text,)]


def on_every_rank(**columns):
    return [{"rank": rank, "capture": f"c{rank}", "run": 1} | columns for rank in RANKS]


def test_the_ops_of_a_large_group_find_whom_they_wait_for(session_with):
    group = {"run": 1, "group_hash": "g", "ranks_seen": list(RANKS), "ranks_missing": [6000]}
    op = {"op_id": 1, "group_hash": "g", "op_type": "allReduce", "kind": "collective"}
    session = session_with(
        captures=on_every_rank(),
        communication_groups=[group | {"members_expected": 6001, "complete": False}],
        communication_ops=on_every_rank(**op, start_ns=0, duration_ns=9, end_ns=9),
        collective_waits=on_every_rank(op_id=1, collective_id=1, transit_ns=4, last_rank=17),
    )
    session.execute(MEMORY)
    session.need(["_op_transits"])
    found = session.execute("SELECT last_rank, transit_ns, count(*) FROM _op_transits GROUP BY ALL")
    assert found.fetchall() == [(17, 4, len(RANKS))]


def test_a_rule_that_fires_on_every_rank_makes_one_finding(session_with):
    fired = on_every_rank(rule="data_loader", outcome="fired", shortens="idle", cost_ns=5)
    fired[17]["cost_ns"] = 8
    session = session_with(
        captures=on_every_rank(steps=1),
        _extents=on_every_rank(complete_steps=1),
        _capture_rule_results=fired,
    )
    session.execute(MEMORY)
    session.need(["_priced_findings"])
    found = session.execute("SELECT rank, estimate_ns, ranks FROM _priced_findings").fetchall()
    assert found == [(17, 8, list(RANKS))]


def test_each_rank_without_steps_borrows_from_its_partner(session_with):
    """All ranks share one op. Each odd rank shares another with the even rank above it."""
    ranks = on_every_rank(kernels=1, base_rank=0, offset_ns=0, kind="collective")
    marked = [row | {"step": row["rank"], "source": "marked"} for row in ranks[::2]]
    session = session_with(
        captures=ranks,
        _clocks=ranks,
        steps=marked,
        step_breakdown=marked,
        kernel_details=[row | {"start_ns": 0, "end_ns": 9} for row in marked + ranks[1::2]],
        collective_waits=[row | {"collective_id": 9999} for row in ranks]
        + [row | {"collective_id": (row["rank"] + 1) // 2} for row in ranks],
    )
    session.execute(MEMORY)
    lent = session.execute(definitions()["_lent_steps"].text).fetchall()
    expected = {f"c{rank}": rank + 1 for rank in RANKS[1::2]} | {"c5999": 5998}  # the last has none
    assert {capture: step for capture, step, *_ in lent} == expected
