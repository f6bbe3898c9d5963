"""What each member of a group sends, to whom and over which link. Members are positions."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from .cluster import Cluster
from .hardware import LINK_BYTES_PER_NS
from .timeline import MAIN_PLANE

_MAX_MESH_PEERS = 7
_ELEMENT_BYTES = 2
_ALIGNMENT = 512
_LINK_LATENCY_NS = 2_000


class Transfer(NamedTuple):
    kind: str
    plane: int
    src: int
    dst: int
    size: int
    link: str
    duration_ns: float  # before noise


# Phases follow one another; the transfers of a phase run at once, each on its own plane.
Plan = list[list[Transfer]]


class Router:
    """Plans the ops of one group, and remembers the links that they use."""

    def __init__(self, cluster: Cluster, ranks: Sequence[int]) -> None:
        self.links_used: set[tuple[int, int]] = set()
        self._cluster = cluster
        self._ranks = ranks
        self._hosts = [list(local) for _, local in groupby(range(len(ranks)), self.host_of)]

    def host_of(self, member: int) -> int:
        return self._cluster.host_of(self._ranks[member])

    def all_reduce(self, elements: int) -> dict[int, Plan]:
        return {
            member: self._all_reduce_plan(host, index, elements * _ELEMENT_BYTES)
            for host, local in enumerate(self._hosts)
            for index, member in enumerate(local)
        }

    def all_to_all(self, elements: int) -> dict[int, Plan]:
        """Send to all peers on the host at once, then to the others in turn, over the one NIC."""
        members = len(self._ranks)
        share = _aligned(elements * _ELEMENT_BYTES // members)
        plans = {}
        for local in self._hosts:
            for index, member in enumerate(local):
                mesh = enumerate(local[index:] + local[:index])
                remote = (peer % members for peer in range(local[-1] + 1, local[0] + members))
                plans[member] = [
                    [self._transfer("Memcpy", plane, member, peer, share) for plane, peer in mesh],
                    *([self._transfer("Memcpy", MAIN_PLANE, member, to, share)] for to in remote),
                ]
        return plans

    def point_to_point(self, pairs: Sequence[tuple[int, int]], elements: int) -> dict[int, Plan]:
        plans: dict[int, Plan] = {member: [] for pair in pairs for member in pair}
        for source, target in pairs:
            size = elements * _ELEMENT_BYTES
            plans[source].append([self._transfer("Memcpy", MAIN_PLANE, source, target, size)])
        return plans

    def _all_reduce_plan(self, host: int, index: int, size: int) -> Plan:
        """Reduce-scatter within the host, all-reduce that share across hosts, then all-gather."""
        hosts = self._hosts
        local = hosts[host]
        member = local[index]
        mesh = (local[index + 1 :] + local[:index])[:_MAX_MESH_PEERS]
        share = _aligned(size // (len(mesh) + 1))

        def over_mesh(kind: str) -> list[Transfer]:
            peers = enumerate(mesh, MAIN_PLANE)
            return [self._transfer(kind, plane, member, peer, share) for plane, peer in peers]

        plan = [[self._transfer("Memcpy", 0, member, member, share)], over_mesh("Reduce_Inline")]
        if len(hosts) > 1:
            remote = hosts[(host + 1) % len(hosts)]
            neighbour = remote[index % len(remote)]
            ring_size = _aligned(share * (len(hosts) - 1) // len(hosts))
            for kind in ("Reduce_Inline", "Memcpy"):
                plan.append([self._transfer(kind, MAIN_PLANE, member, neighbour, ring_size)])
        return [*plan, over_mesh("Memcpy")]

    def _transfer(self, kind: str, plane: int, src: int, dst: int, size: int) -> Transfer:
        link = self._link_type(src, dst)
        ranks = self._ranks[src], self._ranks[dst]
        self.links_used.add(ranks)
        healthy_ns = _LINK_LATENCY_NS + size / LINK_BYTES_PER_NS[link]
        duration_ns = healthy_ns * self._cluster.slow_link.get(ranks, 1.0)
        return Transfer(kind, plane, src, dst, size, link, duration_ns)

    def _link_type(self, src: int, dst: int) -> str:
        if src == dst:
            return "ON_CHIP"
        if self.host_of(src) != self.host_of(dst):
            return "ROCE"
        return "HCCS_SW" if self._cluster.switched_links else "HCCS"


def _aligned(size: int) -> int:
    return max(_ALIGNMENT, size - size % _ALIGNMENT)
