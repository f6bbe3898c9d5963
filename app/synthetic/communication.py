"""Communication between ranks: nothing moves until the last arrives, and all end together."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from . import hccl
from .cluster import Cluster
from .model import Collective
from .routes import Plan, Router, Transfer
from .timeline import MAIN_PLANE, POINT_TO_POINT, CommunicationOp, Group, Piece
from .worker import COMPUTE_STREAM, Worker
from .workload import Operator

_STREAM_BY_ROLE = {"dp": 4, "pp": 5, "tp": 6, "exp": 7, "dp_modulo_exp": 8, "mp": 9}
_NOTIFY_NS = 700
_HANDSHAKE_NS = 5_000
# An MC2 kernel sends each tile while it computes the next, which hides the rest of the transit.
_MC2_EXPOSED_SHARE = 0.5


class _Call(NamedTuple):
    framework_op: str
    api: str
    op_type: str


_COLLECTIVES = {
    "all_reduce": _Call("c10d::allreduce_", "HcclAllreduce", "hcom_allReduce_"),
    "all_to_all": _Call("c10d::alltoall_base_", "HcclAlltoAllV", "hcom_alltoallv_"),
}
_BATCH = _Call("c10d::batch_isend_irecv", "HcclBatchSendRecv", "hcom_batchSendRecv_")
_SEND = _Call("c10d::send", "HcclSend", "hcom_send_")
_RECEIVE = _Call("c10d::recv_", "HcclRecv", "hcom_receive_")

_Timed = list[tuple[Transfer, int, int]]  # with start and end


class Communicator:
    """Runs the ops of one group. Members are compared in true time, without their clock offsets."""

    def __init__(
        self, cluster: Cluster, group: Group, members: Sequence[Worker], ids: Iterator[int]
    ) -> None:
        self.group = group
        self.members = members
        self.router = Router(cluster, group.ranks)
        self._cluster = cluster
        self._ids = ids
        self._stream = _STREAM_BY_ROLE[group.role]
        self._offsets_ns = [member.timeline.clock_offset_ns for member in members]
        self._plans: dict[tuple[str, int], dict[int, Plan]] = {}
        self._group_ops = 0
        self._own_ops: Counter[int] = Counter()
        for member in members:
            member.timeline.groups.append(group)

    def start(self, pattern: str, elements: int) -> None:
        """Run a collective in the background."""
        plans = self._plan(pattern, elements)
        self._run_op(dict.fromkeys(plans, _COLLECTIVES[pattern]), elements, plans)

    def wait(self) -> None:
        for member in self.members:
            member.order_streams(first=self._stream, then=COMPUTE_STREAM)

    def run(self, collective: Collective) -> None:
        """Run a collective that the next kernel waits for."""
        if collective.kernel:
            self._run_kernel(collective.kernel, self._plan(collective.pattern, collective.elements))
        else:
            self.start(collective.pattern, collective.elements)
            self.wait()

    def exchange(self, pairs: Sequence[tuple[int, int]], elements: int) -> None:
        """Send between two positions of the group. Both stop computing until it is done."""
        is_batch = self._cluster.batch_p2p
        for batch in [pairs] if is_batch else [[pair] for pair in pairs]:
            source, target = batch[0]
            calls = {
                source: _BATCH if is_batch else _SEND,
                target: _BATCH if is_batch else _RECEIVE,
            }
            self._run_op(calls, elements, self.router.point_to_point(batch, elements))
            for position in calls:
                self.members[position].order_streams(first=self._stream, then=COMPUTE_STREAM)

    def _plan(self, pattern: str, elements: int) -> dict[int, Plan]:
        if (pattern, elements) not in self._plans:
            plan = self.router.all_reduce if pattern == "all_reduce" else self.router.all_to_all
            self._plans[pattern, elements] = plan(elements)
        return self._plans[pattern, elements]

    def _run_kernel(self, operator: Operator, plans: Mapping[int, Plan]) -> None:
        """Run a kernel that does its own work, waits for its peers, and exchanges data."""
        collective_id = next(self._ids)
        slots, done_ns = zip(*(m.start_kernel(operator) for m in self.members), strict=True)
        ready_ns = max(done_ns[position] - self._offsets_ns[position] for position in plans)
        transit_ns = max(self._send(position, plan, 0)[1] for position, plan in plans.items())
        if operator.flops:
            transit_ns = round(transit_ns * _MC2_EXPOSED_SHARE)
        for member, slot, offset_ns in zip(self.members, slots, self._offsets_ns, strict=True):
            end_ns = ready_ns + _HANDSHAKE_NS + transit_ns + member.end_delay_ns() + offset_ns
            member.finish_kernel(operator, slot, end_ns, collective_id)

    def _run_op(self, calls: Mapping[int, _Call], elements: int, plans: Mapping[int, Plan]) -> None:
        collective_id = next(self._ids)
        slots = {
            position: self.members[position].launch_communication(*call, self._stream)
            for position, call in calls.items()
        }
        arrivals = {at: slot.start_ns - self._offsets_ns[at] for at, slot in slots.items()}
        last_arriver = max(arrivals, key=arrivals.__getitem__)
        start_ns = arrivals[last_arriver] + _HANDSHAKE_NS
        sent = {position: self._send(position, plan, start_ns) for position, plan in plans.items()}
        last_finisher = max(sent, key=lambda position: sent[position][1])
        common_end_ns = sent[last_finisher][1] + _NOTIFY_NS
        cluster = self._cluster
        counts_own_ops = cluster.own_op_indices or cluster.pipeline_schedule == "1f1b"

        for position, slot in slots.items():
            member, offset_ns = self.members[position], self._offsets_ns[position]
            end_ns = common_end_ns + member.end_delay_ns()
            member.occupy(self._stream, end_ns + offset_ns)
            if not member.detailed:
                continue
            op_type = calls[position].op_type
            is_p2p = op_type in POINT_TO_POINT
            pieces = []
            if is_p2p or cluster.hccl_expansion != "aiv":
                transfers, finished_ns = sent[position]
                pieces = self._greet(position, plans[position], arrivals, last_arriver)
                for transfer in transfers:
                    pieces += hccl.transfer_pieces(cluster, *transfer, is_p2p)
                if position != last_finisher:
                    ends = position, last_finisher
                    pieces.append(Piece(finished_ns, end_ns, "Notify_Wait", MAIN_PLANE, *ends))
            for piece in pieces:
                piece.start_ns += offset_ns
                piece.end_ns += offset_ns
            index = self._own_ops[position] if counts_own_ops else self._group_ops
            op = CommunicationOp(
                **slot._asdict(),
                end_ns=end_ns + offset_ns,
                name=hccl.op_name(cluster, op_type, self.group, index, slot.step),
                collective_id=collective_id,
                op_type=op_type,
                group=self.group,
                count=elements,
                last_arriver=self.group.ranks[last_arriver],
                wait_ns=arrivals[last_arriver] - arrivals[position],
                pieces=pieces,
            )
            member.timeline.communication_ops.append(op)
        self._group_ops += 1
        self._own_ops.update(slots.keys())

    def _greet(
        self, position: int, plan: Plan, arrivals: Mapping[int, int], last_arriver: int
    ) -> list[Piece]:
        """Signal each peer and wait for it, on a plane of its own.

        The last arriver always counts as a peer, so that a wait names its true cause.
        """
        peers = dict.fromkeys([*(move.dst for phase in plan for move in phase), last_arriver])
        peers.pop(position, None)
        arrived_ns = arrivals[position]
        signalled_ns = arrived_ns + _NOTIFY_NS
        pieces = []
        for plane, peer in enumerate(peers, start=MAIN_PLANE):
            is_remote = self.members[position].host != self.members[peer].host
            by_rdma = is_remote and self._cluster.rdma_sends
            answered_ns = max(signalled_ns, arrivals[peer] + _NOTIFY_NS)
            pieces.append(hccl.signal(arrived_ns, signalled_ns, plane, position, peer, by_rdma))
            pieces.append(Piece(signalled_ns, answered_ns, "Notify_Wait", plane, position, peer))
        return pieces

    def _send(self, position: int, plan: Plan, start_ns: int) -> tuple[_Timed, int]:
        """Return a member's transfers with their times, and when the last of them ends."""
        vary = self.members[position].vary
        transfers = []
        end_ns = start_ns
        for phase in plan:
            for move in phase:
                done_ns = start_ns + vary(move.duration_ns)
                transfers.append((move, start_ns, done_ns))
                end_ns = max(end_ns, done_ns)
            start_ns = end_ns
        return transfers, end_ns
