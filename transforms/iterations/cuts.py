"""Find where the kernels of a capture begin again. One pass through a model gets no cuts."""

from collections import defaultdict

import numpy as np

from rankhouse.transforms.engine.arrays import Rows, dense_ids
from rankhouse.transforms.iterations.timing import gaps_before

_NO_CUTS = np.empty(0, np.int64)
_LEAST_VOTES = 3
_MOST_NAMES_TRIED = 300
_SHARE_OF_NAMES = 0.9
# An iteration has several layers, so it repeats its names. One layer does not.
_KERNELS_PER_NAME = 2
_WHOLE_SHARE = 0.75  # of the usual size, below which the first or last piece is no step
_CLEAR_GAP = 3


def cuts_at_marker(work: Rows) -> Rows:
    markers = np.flatnonzero(work["is_marker"])
    return _placed(work, markers) if len(markers) > 1 else np.array([0, len(work)])


def cuts_by_kernels(work: Rows) -> Rows:
    names = dense_ids(work["name"])
    updates = _ends_of_updates(work)
    if len(updates) == 1:
        return _NO_CUTS  # the passes before one update are its micro-batches
    if len(updates) > 1 and _is_regular(updates, len(work)):
        return _placed(work, updates)
    anchors = _once_per_iteration(names, work["is_serving"])
    cuts, gaps = _placed(work, anchors) if len(anchors) else _NO_CUTS, gaps_before(work)
    # Layers can look like iterations. But no gap parts them, and a server's are never all alike.
    are_parted = len(cuts) > 2 and np.median(gaps[cuts[1:-1]]) > _CLEAR_GAP * np.median(gaps)
    if are_parted or (len(cuts) and work["is_serving"].any()):
        return cuts
    at_gaps = _cuts_at_gaps(work, names)
    return at_gaps if len(at_gaps) else cuts


def _ends_of_updates(work: Rows) -> Rows:
    """Return the last kernel of each update of the weights."""
    updating = np.flatnonzero(work["is_optimizer"])
    products = np.cumsum(work["is_product"])[updating]
    ends: Rows = updating[np.diff(products, append=len(work) + 1) > 0]
    return ends


def _is_regular(anchors: Rows, rows: int) -> bool:
    """Whether the pieces between these rows are alike in size, and leave little out."""
    sizes = np.diff(anchors)
    usual, outside = np.quantile(sizes, 0.5, method="lower"), rows - sizes.sum()
    # In a single pass, a name may well occur at the start and at the end.
    is_covered = (len(sizes) >= 3 or 2 * outside >= usual) and outside <= max(2.2 * usual, rows / 5)
    return bool(is_covered and np.mean((sizes < 2 * usual) & (2 * sizes > usual)) >= 0.8)


def _once_per_iteration(names: Rows, is_attention: Rows) -> Rows:
    """Let each name that cuts the list into whole iterations vote for its count."""
    counts = np.bincount(names)
    places = np.split(np.argsort(names, kind="stable"), np.cumsum(counts)[:-1])
    candidates = defaultdict(list)
    for name in np.argsort(counts, kind="stable")[np.sort(counts) > 1][:_MOST_NAMES_TRIED]:
        anchors = places[name]
        if _is_regular(anchors, len(names)) and _holds_the_model(names, is_attention, anchors):
            candidates[len(anchors)].append(anchors)

    def votes(count: int) -> tuple[int, int]:
        # A capture that begins or ends within an iteration has some names once more than others.
        return sum(len(candidates.get(count + by, ())) for by in (-1, 0, 1)), len(candidates[count])

    best = max(candidates, key=votes, default=0)
    if not best or votes(best)[0] < _LEAST_VOTES:
        return _NO_CUTS
    earliest: Rows = min(candidates[best], key=lambda anchors: int(anchors[0]))
    return earliest


def _holds_the_model(names: Rows, is_attention: Rows, anchors: Rows) -> bool:
    """Whether the piece of median size has nearly all the names, each several times."""
    middle = np.argsort(np.diff(anchors), kind="stable")[(len(anchors) - 2) // 2]
    piece = slice(anchors[middle], anchors[middle + 1])
    # A server's kernels vary with its requests. But no layer attends more than twice.
    if is_attention[piece].sum() > 2 and np.bincount(names[piece][is_attention[piece]]).max() > 2:
        return True
    in_piece = np.bincount(names[piece], minlength=names.max() + 1)
    held = np.count_nonzero(in_piece)
    if in_piece.sum() < _KERNELS_PER_NAME * held:
        return False
    # Prefill and decode run other kernels in each layer. Those are not missed.
    lacking = np.flatnonzero(in_piece[names] == 0)
    pieces = np.searchsorted(anchors, lacking, "right")
    pairs, repeats = np.unique(
        names[lacking] * np.int64(len(anchors) + 1) + pieces, return_counts=True
    )
    layers = np.quantile(in_piece[in_piece > 1], 0.5, method="lower")
    of_another_phase = len(np.unique(pairs[2 * repeats > layers] // (len(anchors) + 1))) * (
        layers > 2
    )
    return bool(held >= _SHARE_OF_NAMES * (len(in_piece) - of_another_phase))


def _placed(work: Rows, anchors: Rows) -> Rows:
    """Cut at the same place before each anchor, or at a clearly longer gap nearby."""
    sizes, gaps = np.diff(anchors), gaps_before(work)
    usual = int(np.quantile(sizes, 0.5, method="lower"))
    usual_gaps = np.median(gaps[np.maximum(0, anchors[1:, None] - np.arange(usual))], axis=0)
    back = int(usual_gaps.argmax())
    if anchors[0] < usual and abs(len(work) - sizes.sum() - usual) <= usual // 50:
        # The capture holds whole iterations, though the first may have a few more kernels.
        is_near = 0 < anchors[0] - back <= usual // 10
        if not (is_near and usual_gaps[back] > _CLEAR_GAP * usual_gaps[anchors[0]]):
            back = int(anchors[0])
    cuts = []
    for cut in np.append(anchors, anchors[-1] + usual) - back:
        first, last = max(1, cut - usual // 10), min(len(work), cut + usual // 10 + 1)
        if 0 < cut < len(work) - usual // 10 and np.ptp(sizes):
            longest = first + gaps[first:last].argmax()
            cut = longest if gaps[longest] > _CLEAR_GAP * gaps[cut] else cut
        cuts.append(cut)
    # Without the usual gap before them, a few kernels at the end belong to the last iteration.
    rest = gaps[max(0, cuts[-1]) :]
    if 0 < len(rest) < usual // 2 and _CLEAR_GAP * rest.max() < usual_gaps[back]:
        cuts.pop()
    return _whole_pieces(np.array(cuts), len(work), usual)


def _whole_pieces(cuts: Rows, rows: int, usual: int) -> Rows:
    """Leave out a first or last piece that is only a part of an iteration."""
    near = usual // 10
    cuts = np.unique([0, *cuts[(cuts > near) & (cuts < rows - near)], rows])
    is_whole = np.diff(cuts) >= _WHOLE_SHARE * usual
    return cuts[int(not is_whole[0]) : len(cuts) - int(not is_whole[-1])]


def _cuts_at_gaps(work: Rows, names: Rows) -> Rows:
    """Where every name is in every layer, only the longest gaps can show the iterations."""
    gaps = gaps_before(work)
    longest = np.sort(gaps)[::-1][: len(gaps) // 4]
    drops = np.flatnonzero(longest[:-1] > _CLEAR_GAP**2 * longest[1:])
    for last in drops[::-1]:
        cuts = np.flatnonzero(gaps >= longest[last])
        pieces = np.split(names, cuts)
        whole = pieces[1]
        is_alike = all(np.array_equal(piece, whole) for piece in pieces[2:-1])
        is_alike &= np.array_equal(pieces[0], whole[-len(pieces[0]) :])
        is_alike &= np.array_equal(pieces[-1], whole[: len(pieces[-1])])
        distinct = len(np.unique(whole))
        is_model = distinct > _LEAST_VOTES and len(whole) >= _KERNELS_PER_NAME * distinct
        if len(pieces) >= 3 and is_alike and is_model:
            return _whole_pieces(cuts, len(work), len(whole))
    return _NO_CUTS
