"""Communication between ranks: nothing moves until the last arrives, and all end together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from .hardware import LINK_BYTES_PER_NS
from .timeline import MAIN_PLANE, CommunicationOp, Group, Piece
from .worker import COMPUTE_STREAM, Slot, Worker

_STREAM_BY_ROLE = {"dp": 4, "pp": 5}
_MAX_MESH_PEERS = 7
_ELEMENT_BYTES = 2
_ALIGNMENT = 512
_NOTIFY_NS = 700
_HANDSHAKE_NS = 5_000
_LINK_LATENCY_NS = 2_000


@dataclass(frozen=True, slots=True)
class _Transfer:
    kind: str
    plane: int
    peer: Worker
    size: int


# Phases follow one another; the transfers of a phase run at once, each on its own plane.
_Plan = list[list[_Transfer]]


class Communicator:
    """Runs the ops of one group."""

    def __init__(
        self, group: Group, members: Sequence[Worker], slow_link: Mapping[tuple[int, int], float]
    ) -> None:
        self.group = group
        self.members = members
        self.links_used: set[tuple[int, int]] = set()
        self._slow_link = slow_link
        self._stream = _STREAM_BY_ROLE[group.role]
        self._position = {member: position for position, member in enumerate(members)}
        self._ops_run = 0
        for member in members:
            member.timeline.groups.append(group)

    def start_all_reduce(self, count: int) -> None:
        """Reduce in the background: a mesh within each host, and a ring across hosts."""
        hosts = [list(local) for _, local in groupby(self.members, lambda member: member.host)]
        plans = {
            member: _all_reduce_plan(hosts, host, index, count * _ELEMENT_BYTES)
            for host, local in enumerate(hosts)
            for index, member in enumerate(local)
        }
        self._run("c10d::allreduce_", "HcclAllreduce", "hcom_allReduce_", count, plans)

    def wait(self) -> None:
        for member in self.members:
            member.order_streams(first=self._stream, then=COMPUTE_STREAM)

    def send(self, source: int, target: int, count: int) -> None:
        """Send between two positions of the group. Both stop computing until it is done."""
        sender, receiver = self.members[source], self.members[target]
        transfer = _Transfer("Memcpy", MAIN_PLANE, receiver, count * _ELEMENT_BYTES)
        plans = {sender: [[transfer]], receiver: []}
        self._run(
            "c10d::batch_isend_irecv", "HcclBatchSendRecv", "hcom_batchSendRecv_", count, plans
        )
        for member in plans:
            member.order_streams(first=self._stream, then=COMPUTE_STREAM)

    def _run(
        self, framework_op: str, api: str, op_type: str, count: int, plans: dict[Worker, _Plan]
    ) -> None:
        name = f"{op_type}_{self.group.hash[-3:]}_{self._ops_run}_1"
        self._ops_run += 1
        slots: dict[Worker, Slot] = {
            member: member.launch_communication(framework_op, api, op_type, self._stream)
            for member in plans
        }
        # Members are compared in true time; their pieces move to their own clocks at the end.
        arrivals = {
            member: slot.start_ns - member.timeline.clock_offset_ns
            for member, slot in slots.items()
        }
        last_arriver = max(arrivals, key=arrivals.__getitem__)
        pieces: dict[Worker, list[Piece]] = {}
        finishes: dict[Worker, int] = {}
        for member, plan in plans.items():
            pieces[member] = self._greet(member, plan, arrivals, last_arriver)
            transfers, finishes[member] = self._transfer(
                member, plan, arrivals[last_arriver] + _HANDSHAKE_NS
            )
            pieces[member] += transfers
        last_finisher = max(finishes, key=finishes.__getitem__)
        end_ns = finishes[last_finisher] + _NOTIFY_NS

        for member, slot in slots.items():
            if member is not last_finisher:
                ends = self._position[member], self._position[last_finisher]
                pieces[member].append(
                    Piece(finishes[member], end_ns, "Notify_Wait", MAIN_PLANE, *ends)
                )
            offset_ns = member.timeline.clock_offset_ns
            for piece in pieces[member]:
                piece.start_ns += offset_ns
                piece.end_ns += offset_ns
            op = CommunicationOp(
                **slot._asdict(),
                end_ns=end_ns + offset_ns,
                name=name,
                op_type=op_type,
                group=self.group,
                count=count,
                last_arriver=last_arriver.rank,
                wait_ns=arrivals[last_arriver] - arrivals[member],
                pieces=pieces[member],
            )
            member.timeline.communication_ops.append(op)
            member.occupy(self._stream, op.end_ns)

    def _greet(
        self, member: Worker, plan: _Plan, arrivals: dict[Worker, int], last_arriver: Worker
    ) -> list[Piece]:
        """Signal each peer and wait for it, on a plane of its own.

        The last arriver always counts as a peer, so that a wait names its true cause.
        """
        peers = dict.fromkeys([*(move.peer for phase in plan for move in phase), last_arriver])
        peers.pop(member, None)
        arrived_ns = arrivals[member]
        signalled_ns = arrived_ns + _NOTIFY_NS
        pieces = []
        for plane, peer in enumerate(peers, start=MAIN_PLANE):
            ends = self._position[member], self._position[peer]
            answered_ns = max(signalled_ns, arrivals[peer] + _NOTIFY_NS)
            pieces.append(Piece(arrived_ns, signalled_ns, "Notify_Record", plane, *ends))
            pieces.append(Piece(signalled_ns, answered_ns, "Notify_Wait", plane, *ends))
        return pieces

    def _transfer(self, member: Worker, plan: _Plan, start_ns: int) -> tuple[list[Piece], int]:
        """Return a member's transfers, and when the last of them ends."""
        pieces = []
        end_ns = start_ns
        for phase in plan:
            for move in phase:
                link = _link_type(member, move.peer)
                ranks = member.rank, move.peer.rank
                self.links_used.add(ranks)
                healthy_ns = _LINK_LATENCY_NS + move.size / LINK_BYTES_PER_NS[link]
                done_ns = start_ns + member.vary(healthy_ns * self._slow_link.get(ranks, 1.0))
                ends = self._position[member], self._position[move.peer]
                pieces.append(
                    Piece(start_ns, done_ns, move.kind, move.plane, *ends, move.size, link)
                )
                end_ns = max(end_ns, done_ns)
            start_ns = end_ns
        return pieces, end_ns


def _link_type(source: Worker, target: Worker) -> str:
    if source is target:
        return "ON_CHIP"
    return "HCCS" if source.host == target.host else "ROCE"


def _all_reduce_plan(hosts: list[list[Worker]], host: int, index: int, size: int) -> _Plan:
    """Reduce-scatter within the host, all-reduce that share across hosts, then all-gather."""
    local = hosts[host]
    mesh = (local[index + 1 :] + local[:index])[:_MAX_MESH_PEERS]
    share = _aligned(size // (len(mesh) + 1))

    def over_mesh(kind: str) -> list[_Transfer]:
        return [_Transfer(kind, plane, peer, share) for plane, peer in enumerate(mesh, MAIN_PLANE)]

    plan = [[_Transfer("Memcpy", 0, local[index], share)], over_mesh("Reduce_Inline")]
    if len(hosts) > 1:
        remote = hosts[(host + 1) % len(hosts)]
        neighbour = remote[index % len(remote)]
        ring_size = _aligned(share * (len(hosts) - 1) // len(hosts))
        plan.append([_Transfer("Reduce_Inline", MAIN_PLANE, neighbour, ring_size)])
        plan.append([_Transfer("Memcpy", MAIN_PLANE, neighbour, ring_size)])
    return [*plan, over_mesh("Memcpy")]


def _aligned(size: int) -> int:
    return size - size % _ALIGNMENT
