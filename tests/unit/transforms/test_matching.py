"""Matching, on timelines where it is known which ops are one."""

import random
from collections import defaultdict
from itertools import pairwise

import pytest

from rankhouse.transforms.engine.runner import derive

US, MS, SECOND = 10**3, 10**6, 10**9


def op(rank, truth, start, end, name="hcom_allReduce_", **others):
    kind = "collective" if "Reduce" in name or "broadcast" in name else "p2p"
    named = {"op_type": name, "kind": kind, "group_hash": "g", "truth": truth}
    return {"rank": rank, "start_ns": start, "duration_ns": end - start} | named | others


def all_reduces(draw, ranks, count):
    """Members arrive up to 3 ms apart, and end within 50 us, as on a real host."""
    ops, now = [], SECOND * 1000
    for truth in range(count):
        starts = [now + draw.randrange(MS, 4 * MS) for _ in range(ranks)]
        now = max(starts) + 300 * US
        ops += [op(r, truth, at, now + draw.randrange(50 * US)) for r, at in enumerate(starts)]
    return ops


def exchanges(draw, stages, count):
    """Each is between two neighbours, and names neither."""
    ops, free = [], [SECOND * 1000] * stages
    for truth in range(count):
        lower = draw.randrange(stages - 1)
        starts = {r: free[r] + draw.randrange(8 * MS, 20 * MS) for r in (lower, lower + 1)}
        for rank, start in starts.items():
            free[rank] = max(starts.values()) + MS + draw.randrange(100 * US)
            ops.append(op(rank, truth, start, free[rank], "hcom_batchSendRecv_"))
    return ops


def skewed(ops, offsets):
    return [each | {"start_ns": each["start_ns"] + offsets[each["rank"]]} for each in ops]


def truth_of(ops):
    members = defaultdict(list)
    for each in ops:
        members[each["truth"]].append((each["rank"], each["truth"]))
    return sorted(map(sorted, members.values()))


@pytest.fixture
def match(session_with, tmp_path):
    """Return the collectives as lists of (rank, truth), the offsets, and the refused ops."""

    def run(ops, size=None, lose=()):
        ranks = sorted({each["rank"] for each in ops})
        size, counts, rows = size or len(ranks), defaultdict(int), []
        for op_id, each in enumerate(ops):
            rank = each["rank"]
            name = f"{each['op_type']}_1_{counts[rank]}_1"  # each rank counts its own ops
            counts[rank] += 1
            if (rank, each["truth"]) not in lose:
                rows.append(each | {"capture": str(rank), "op_id": op_id, "name": name})
        captures = [{"run": 1, "rank": r, "capture": str(r), "status": "loaded"} for r in ranks]
        group = {"run": 1, "group_hash": "g"}
        session = session_with(
            _captures=captures,
            captures=captures,
            communication_groups=[group | {"ranks_seen": ranks, "members_expected": size}],
            _group_members=[group | {"rank": r, "position": r} for r in range(size)],
            communication_ops=rows,
        )
        derive(session, ["_clocks", "_matches", "clock_offsets"], tmp_path)
        session.need(["_matches", "clock_offsets"])
        found = session.records("FROM _matches")
        collectives = defaultdict(list)
        for row in found:
            collectives[row["collective_id"]].append((row["rank"], ops[row["op_id"]]["truth"]))
        offsets = [row["offset_ns"] for row in session.records("FROM clock_offsets ORDER BY rank")]
        refused = [ops[row["op_id"]] for row in found if row["is_refused"]]
        return sorted(map(sorted, collectives.values())), offsets, refused

    return run


@pytest.mark.parametrize("seed", range(8))
def test_offset_windows_on_skewed_clocks(match, seed):
    draw = random.Random(seed)
    windows = [range(draw.randrange(15), draw.randrange(45, 61)) for _ in range(4)]
    ops = [each for each in all_reduces(draw, 4, 60) if each["truth"] in windows[each["rank"]]]
    skews = [0, 0, draw.randrange(-10 * MS, 10 * MS), draw.randrange(-60 * SECOND, 60 * SECOND)]
    collectives, offsets, refused = match(skewed(ops, skews))
    assert collectives == truth_of(ops) and not refused
    assert offsets == pytest.approx(skews, abs=50 * US)


@pytest.mark.parametrize("seed", range(8))
def test_exchanges_in_a_pipeline_on_skewed_clocks(match, seed):
    draw = random.Random(seed)
    stages = 3 + seed
    ops = exchanges(draw, stages, 40 * stages)
    skews = [0, *(draw.randrange(-SECOND, SECOND) for _ in range(stages - 1))]
    collectives, offsets, _ = match(skewed(ops, skews))
    assert collectives == truth_of(ops)
    for (one, other), (true_one, true_other) in zip(
        pairwise(offsets), pairwise(skews), strict=True
    ):
        assert other - one == pytest.approx(true_other - true_one, abs=100 * US)


def in_a_regular_pipeline(stages):
    """One micro-batch at a time goes through the stages, each time in exactly the same way."""
    ops, now = [], SECOND
    for truth, lower in enumerate(list(range(stages - 1)) * 8):
        now += 8 * MS
        ops += [op(r, truth, now - MS, now, "hcom_batchSendRecv_") for r in (lower, lower + 1)]
    return ops


def test_a_regular_pipeline_is_not_matched_one_stage_off(match):
    ops, skews = in_a_regular_pipeline(4), [0, 0, 37 * MS, 37 * MS]
    assert match(skewed(ops, skews))[:2] == (truth_of(ops), skews)


def test_no_offset_is_made_up_across_a_missing_stage(match):
    ops = [each for each in in_a_regular_pipeline(4) if each["rank"] != 1]
    assert match(ops, size=4)[:2] == (truth_of(ops), [0, None, None])


def test_a_hole_in_a_regular_timeline_is_not_taken_for_a_skewed_clock(match):
    ops = [op(r, n, n * 5 * MS, n * 5 * MS + MS) for n in range(24) for r in (0, 1)]
    kept = [each for each in ops if each["rank"] == 0 or not 4 <= each["truth"] < 10]
    assert match(kept)[:2] == (truth_of(kept), [0, 0])


def test_ops_that_a_rank_has_lost_shift_no_others(match):
    ops = all_reduces(random.Random(1), 3, 30)
    lost = {(1, 4), (1, 5), (2, 20)}
    kept = [each for each in ops if (each["rank"], each["truth"]) not in lost]
    assert match(ops, lose=lost)[0] == truth_of(kept)


def test_ops_that_a_rank_has_not_even_counted_shift_no_others(match):
    ops = all_reduces(random.Random(1), 3, 30)
    kept = [each for each in ops if (each["rank"], each["truth"]) not in {(1, 12), (1, 13)}]
    assert match(kept)[0] == truth_of(kept)


def test_ops_of_one_name_that_ran_at_other_times_are_not_matched(match):
    draw = random.Random(1)
    ops, now = [], [0, 0]
    for truth in range(40):
        rank = truth % 2
        now[rank] += draw.randrange(20 * MS, 90 * MS)
        ops.append(op(rank, truth, now[rank], now[rank] + 100 * US))
    collectives, offsets, refused = match(ops)
    assert collectives == truth_of(ops) and offsets == [0, None] and len(refused) >= 36


def test_a_broadcast_is_matched_although_its_root_ends_first_and_says_nothing_of_clocks(match):
    ops = [op(r, 0, r * 9 * MS, r * 9 * MS + US, "hcom_broadcast_") for r in (0, 1)]
    assert match(ops)[:2] == (truth_of(ops), [0, None])


def test_a_send_pairs_with_its_receive(match):
    ops = [
        op(0, "to 1", 10, 20, "hcom_send_", peer_position=1),
        op(0, "to 2", 90, 100, "hcom_send_", peer_position=2),
        op(1, "to 1", 0, 100, "hcom_receive_", peer_position=0),
        op(2, "to 2", 30, 100, "hcom_receive_", peer_position=0),
    ]
    assert match(ops)[0] == truth_of(ops)


def test_groups_of_one_are_left_out(match):
    assert match([op(0, 0, 0, 10)])[0] == []
