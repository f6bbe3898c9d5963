"""Give each point its op, module, direction and line. A backward point takes its forward op's."""

from typing import NamedTuple

import numpy as np

from rankhouse.transforms.attribution.nesting import Calls, Events
from rankhouse.transforms.engine.arrays import Rows, dense_ids

DIRECTIONS = (None, "forward", "backward", "optimizer")


class Modules(NamedTuple):
    """The distinct paths of modules."""

    names: Rows
    parents: Rows  # -1 at the top


class Places(NamedTuple):
    points: Rows  # their positions among the events, by capture and time
    modules: Modules
    torch_op: Rows  # by point, as are the rest
    module: Rows  # -1 for none
    direction: Rows
    source_line: Rows
    ranges: Rows  # the user's. What lies inside a torch op is that op's own doing


def find_places(events: Events) -> Places:
    points = np.flatnonzero(events["is_point"])
    keys = [events[name][points] for name in ("connection_id", "start_ns", "capture_number")]
    points = points[np.lexsort(keys)]
    modules, backward = Calls(events, events["is_module"]), Calls(events, events["is_backward"])
    forward = Calls(events, (events["sequence_number"] >= 0) & ~events["is_backward"])
    stacks, frames = Calls(events, events["stack_line"] != 0), Calls(events, events["is_frame"])

    def line_at(where: Rows) -> Rows:
        """A stack has the very line. A Python call has only the line of its `def`."""
        line = stacks.column("stack_line", stacks.around(where))
        return np.where(line != 0, line, frames.column("name", frames.around(where)))

    module, line, node = modules.around(points), line_at(points), backward.around(points)
    origins = _forward_ops(backward, forward)
    origin = np.append(origins, -1)[node]
    # A module inside the backward pass is being recomputed, and so speaks for itself.
    is_recomputed = modules.column("start_ns", module) > backward.column("start_ns", node)
    inherits = (origin >= 0) & ~is_recomputed
    module[inherits] = modules.around(forward.events[origin[inherits]])
    inherited = line_at(forward.events[origin[inherits]])
    line[inherits] = np.where(inherited != 0, inherited, line[inherits])

    # Without modules, an op is known to be forward only by having a backward.
    has_backward = np.zeros(len(forward.events) + 1, bool)
    has_backward[origins[origins >= 0]] = True
    op, is_forward = forward.around(points), module >= 0
    while (op >= 0).any():
        is_forward |= has_backward[op]
        op = forward.parents[op]
    optimizes = Calls(events, events["is_optimizer"]).around(points) >= 0
    direction = np.select([node >= 0, optimizes, is_forward], [2, 3, 1], 0)

    torch_ops = Calls(events, events["is_torch_op"])
    paths, path_of = _paths(modules, backward.around(modules.events) >= 0)
    torch_op = torch_ops.column("name", torch_ops.around(points))
    ranges = np.flatnonzero(events["may_be_range"] & (events["sequence_number"] < 0))
    ranges = ranges[torch_ops.around(ranges) < 0]
    return Places(points, paths, torch_op, path_of[module], direction, line, ranges)


def _forward_ops(backward: Calls, forward: Calls) -> Rows:
    """For each backward call, return the last earlier forward op with its number, or -1."""
    # What a checkpoint recomputes is numbered apart, and serves only the backward calls within it.
    numbers, top = (
        backward["sequence_number"],
        backward.outermost(np.arange(len(backward.events))),
    )
    checkpoints = np.concatenate(
        (
            backward.outermost(backward.around(forward.events)),
            np.where(numbers[top] != numbers, top, -1),
        )
    )
    captures = np.concatenate((forward["capture_number"], backward["capture_number"]))
    all_numbers = dense_ids(
        np.concatenate((forward["sequence_number"], numbers)), checkpoints, captures
    )
    order = np.lexsort((np.concatenate((forward["start_ns"], backward["start_ns"])), all_numbers))
    is_forward = order < len(forward.events)
    last = np.maximum.accumulate(np.where(is_forward, np.arange(len(order)), 0))
    is_found = is_forward[last] & (all_numbers[order[last]] == all_numbers[order])
    origins = np.empty(len(order), np.int64)
    origins[order] = np.where(is_found, order[last], -1)
    return origins[len(forward.events) :]


def _paths(modules: Calls, is_recomputed: Rows) -> tuple[Modules, Rows]:
    """Return the distinct paths, and that of each call. A last entry, for no call, is -1."""
    names, parents = modules["name"], modules.parents[:-1].copy()
    path = own_names = dense_ids(names, modules["capture_number"])
    # A module that is recomputed has the parent that it has in the forward pass.
    parent_by_name = np.full(len(names), -1)
    parent_by_name[path[~is_recomputed]] = parents[~is_recomputed]
    orphans = is_recomputed & (parents < 0)
    parents[orphans] = parent_by_name[path[orphans]]
    # Each round tells paths apart by one more ancestor.
    while True:
        finer = dense_ids(own_names, np.append(path, -1)[parents])
        if np.array_equal(finer, path):
            break
        path = finer
    examples = np.unique(path, return_index=True)[1]
    path_of = np.append(path, -1)
    return Modules(names[examples], path_of[parents[examples]]), path_of
