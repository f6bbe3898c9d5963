"""Work out how early the host could have launched each node.

The host keeps its own pace, however fast the device gets, until it waits for the device. From then
on its launches count from the node that it waited for: their anchor.
"""

from typing import NamedTuple

import numpy as np

from rankhouse.transforms.engine.arrays import Rows, starts_of_runs
from rankhouse.transforms.replay.dependencies import PROMPT_NS, Dependencies
from rankhouse.transforms.replay.nodes import Nodes

# The device's own gap between two kernels.
DEVICE_GAP_NS = 5_000
# With this many launches waiting, the host may be held up by a full queue.
_DEEP_QUEUE = 256
_LONGEST_DELIVERY_NS = 1_000_000
_LONG_GAP = 5  # times the median gap between launches


class Launches(NamedTuple):
    is_starved: Rows  # by node: the device stood ready, and waited for its launch
    anchor: Rows  # by node: -1 if its launch does not limit it
    delay: Rows  # by node: its earliest start, from the end of its anchor


def find_launches(nodes: Nodes, dependencies: Dependencies) -> Launches | None:
    """Return None if the captures record no launches."""
    has_launch, launch, start = nodes["has_launch"], nodes["launch"], nodes["start"]
    if not has_launch.any():
        return None
    lag = dependencies.lag
    is_starved = has_launch & (lag > DEVICE_GAP_NS) & (launch + PROMPT_NS >= start - lag)
    # Long after its launch, a node waits for something that is not in the step, not for the host.
    is_starved &= start - launch < np.maximum(_LONGEST_DELIVERY_NS, lag // 2)
    waited = _host_waits(nodes, is_starved, lag)

    # After a wait of the host, the next starved node keeps its lag and begins a new stretch.
    marks = np.union1d(np.flatnonzero(is_starved), nodes.first)
    waits = np.cumsum(waited > 0, dtype=np.int32)[marks]
    begins = np.zeros(len(nodes), bool)
    begins[marks[starts_of_runs(waits)]] = begins[nodes.first] = True
    opener = np.maximum.accumulate(np.where(begins, np.arange(len(nodes), dtype=np.int32), 0))
    anchor = dependencies.latest[opener]
    anchor = np.where(anchor < 0, opener, anchor)

    np.cumsum(waited, out=waited)
    delay = np.where(is_starved, start, launch)
    delay -= waited
    delay += waited[opener]
    delay -= nodes["end"][anchor]
    anchor[begins | ~has_launch | (delay <= 0)] = -1
    return Launches(is_starved, anchor, delay)


def _host_waits(nodes: Nodes, is_starved: Rows, lag: Rows) -> Rows:
    """For each launch, return how long the host may have waited for the device before it."""
    issued = np.maximum.accumulate(nodes["launch"])
    gap = np.diff(issued, prepend=0)
    counted = np.cumsum(nodes["has_launch"], dtype=np.int32)
    follows_launch = nodes["has_launch"] & (counted - counted[nodes.first][nodes["timeline"]] > 1)
    gap[~follows_launch] = 0
    if not gap.any():
        return gap
    quick_ns, median_ns = np.quantile(gap[gap > 0], (0.25, 0.5), method="lower")
    may_have_waited = nodes["synchronized"] > issued - gap
    may_have_waited |= np.arange(len(nodes)) - np.searchsorted(nodes["start"], issued) > _DEEP_QUEUE
    # Not every wait has a name. A launch that comes just as the device runs dry suggests one.
    idle = issued - (nodes["start"] - lag)
    may_have_waited |= (gap > PROMPT_NS) & (idle > -PROMPT_NS) & (idle < gap // 5)
    may_have_waited |= is_starved & (idle < gap // 2) & (gap > _LONG_GAP * median_ns)
    return np.where(may_have_waited & follows_launch, np.maximum(1, gap - quick_ns), 0)
