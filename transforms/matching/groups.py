"""Sort a group's ops by who may have been their partner, and match them."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from rankhouse.transforms.engine.arrays import Rows, split_by
from rankhouse.transforms.matching.ends import (
    TOGETHER_NS,
    Tie,
    closest_first,
    near_ends,
    overlap,
    tie_by_vote,
)
from rankhouse.transforms.matching.sequences import match_in_order, tie_by_order

# In a real pipeline, the two ops of an exchange ended up to 3 ms apart.
_EXCHANGE_REACH_NS = 5_000_000
_MOST_ROUNDS = 4
_FEWEST_FOR_RHYTHM, _RHYTHM_PROBES = 8, 64
_RHYTHM_REACHES_NS = (10_000, 30_000, 100_000)


def ties_in(ops: Rows) -> Iterator[tuple[int, int, Tie]]:
    """Yield pairs of ranks, with how far the clock of the second is ahead."""
    for members in _sequences(ops):
        fullest, *others = _fullest_first(members)
        for other in others:
            tie = tie_by_order(fullest, other)
            if not tie and fullest["is_guessed"][0]:
                tie = tie_by_vote(fullest, other)
            if tie:
                yield int(fullest["rank"][0]), int(other["rank"][0]), tie
    yield from _ties_along_pipeline(ops[ops["is_p2p"] & (ops["channel"] < 0)])


def _ties_along_pipeline(ops: Rows) -> Iterator[tuple[int, int, Tie]]:
    """Go from stage to stage. An op that one neighbour explains cannot vote for the next."""
    ops["row"] = np.arange(len(ops))
    is_free = np.ones(len(ops), bool)
    for pair in _neighbours(ops):
        a, b = sorted((each[is_free[each["row"]]] for each in pair), key=len)
        if len(a) and (tie := tie_by_vote(a, b)):
            yield int(a["rank"][0]), int(b["rank"][0]), tie
            b["end_ns"] -= tie.offset_ns
            i, j = near_ends(a, b, TOGETHER_NS)
            is_free[closest_first([(a[i], b[j])]).ravel()] = False


def match(ops: Rows) -> tuple[Rows, Rows]:
    """Give each op the index of one member of its collective, and tell which ops were refused.

    The ops must be on one clock. Their field `row` is overwritten.
    """
    ops["row"] = leaders = np.arange(len(ops))
    is_matched, is_refused = np.zeros(len(ops), bool), np.zeros(len(ops), bool)

    def unite(pairs: Rows) -> None:
        leaders[pairs[:, 1]] = pairs[:, 0]
        is_matched[pairs.ravel()] = True

    for members in _sequences(ops):
        # Ops that the fullest capture lacks may still be in two others.
        for _ in range(_MOST_ROUNDS):
            if len(members) < 2:
                break
            fullest, *others = _fullest_first(members)
            for other in others:
                pairs, refused = match_in_order(fullest, other)
                unite(pairs)
                is_refused[refused] = True
            members = [rest for each in others if len(rest := each[~is_matched[each["row"]]])]
    unite(closest_first(_exchanges(a, b) for a, b in _neighbours(ops[ops["is_p2p"] & ~is_matched])))
    return leaders, is_refused & ~is_matched


def _sequences(ops: Rows) -> Iterator[list[Rows]]:
    """Yield each series of ops that several ranks run in one order, as each of them recorded it."""
    in_order = ops[ops["channel"] >= 0]
    for channel in split_by(in_order[np.argsort(in_order["channel"], kind="stable")], ["channel"]):
        members = split_by(channel, ["rank"])
        yield from _in_step(members) if channel["is_guessed"][0] else [members]


def _in_step(members: list[Rows]) -> list[list[Rows]]:
    """Split ranks that may be several groups into equal ones whose ends keep the same rhythm."""
    if len({len(ops) for ops in members}) > 1 or len(members[0]) < _FEWEST_FOR_RHYTHM:
        return [members]
    probes = np.unique(np.linspace(0, len(members[0]) - 1, _RHYTHM_PROBES).astype(np.int64))
    beats = np.diff([ops["end_ns"][probes] for ops in members], axis=1)
    for reach_ns in _RHYTHM_REACHES_NS:
        groups: list[Rows] = []
        left = np.arange(len(members))
        while len(left) and (not groups or len(groups[-1]) == len(groups[0]) > 1):
            agrees = np.quantile(np.abs(beats[left] - beats[left[0]]), 0.75, axis=1) <= reach_ns
            groups.append(left[agrees])
            left = left[~agrees]
        if len(groups[-1]) == len(groups[0]) > 1:
            return [[members[i] for i in group] for group in groups]
    return [members]


def _fullest_first(members: list[Rows]) -> list[Rows]:
    return sorted(members, key=lambda ops: -len(ops))


def _neighbours(ops: Rows) -> Iterator[tuple[Rows, Rows]]:
    """Yield the point-to-point ops that two ranks may have run with each other.

    Unless an op names its peer, that is a neighbour in the pipeline. An interleaved one is a ring.
    """
    by_rank = {int(own["rank"][0]): own for own in split_by(ops, ["rank"])}
    in_line = sorted(by_rank, key=lambda rank: (by_rank[rank]["position"][0], rank))
    pairs = []
    for one, other in pairwise([*in_line, *in_line[:1]]):
        first, second = by_rank[one][0], by_rank[other][0]
        is_unknown = min(first["position"], second["position"]) < 0
        if is_unknown or (second["position"] - first["position"]) % first["members"] == 1:
            pairs.append((one, other))
    for rank, own in by_rank.items():
        pairs += [(rank, peer) for peer in sorted(by_rank.keys() & set(own["peer_rank"].tolist()))]
    for one, other in dict.fromkeys((min(pair), max(pair)) for pair in pairs):
        a = by_rank[one][np.isin(by_rank[one]["peer_rank"], (other, -1))]
        b = by_rank[other][np.isin(by_rank[other]["peer_rank"], (one, -1))]
        if one != other and len(a) and len(b):
            yield a, b


def _exchanges(a: Rows, b: Rows) -> tuple[Rows, Rows]:
    i, j = near_ends(a, b, _EXCHANGE_REACH_NS)
    a, b = a[i], b[j]
    possible = overlap(a, b) & (a["direction"] * b["direction"] <= 0)
    return a[possible], b[possible]
