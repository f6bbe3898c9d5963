"""How HCCL and msprof spell a communication op and its pieces."""

from itertools import pairwise

from .cluster import Cluster
from .routes import Transfer
from .timeline import Group, Piece

_DOORBELL_NS = 320
_NOTIFY_BYTES = 4


def op_name(cluster: Cluster, op_type: str, group: Group, index: int, step: int) -> str:
    """Name a rank's op. The last number counts the runs of a graph, and is otherwise 1."""
    engine = "AicpuKernel" if cluster.hccl_expansion == "aicpu" else ""
    iteration = step - cluster.first_step + 1 if cluster.graph_mode else 1
    return f"{op_type}{engine}_{group.hash[-3:]}_{index}_{iteration}"


def signal(start_ns: int, end_ns: int, plane: int, src: int, dst: int, by_rdma: bool) -> Piece:
    """Return the piece that ends a peer's `Notify_Wait`."""
    if not by_rdma:
        return Piece(start_ns, end_ns, "Notify_Record", plane, src, dst)
    message = _NOTIFY_BYTES, "ROCE", "RDMA_SEND_NOTIFY"
    return Piece(start_ns, end_ns, "RDMASend", plane, src, dst, *message)


def transfer_pieces(
    cluster: Cluster, move: Transfer, start_ns: int, end_ns: int, is_p2p: bool
) -> list[Piece]:
    """Return the pieces of one transfer.

    An `RDMASend` only posts its payload. The data moves during the `Notify_Wait` that follows,
    and a collective then exchanges an acknowledgement: three pieces in all, or five.
    """
    place = move.plane, move.src, move.dst
    if move.link != "ROCE":
        return [Piece(start_ns, end_ns, move.kind, *place, move.size, move.link)]
    if not cluster.rdma_sends:
        return [Piece(start_ns, end_ns, move.kind, *place, move.size, "ROCE", "RDMA_SEND_PAYLOAD")]
    tick = min(_DOORBELL_NS, (end_ns - start_ns) // 5)
    acknowledgement = () if is_p2p else (end_ns - 2 * tick, end_ns - tick)
    edges = start_ns, start_ns + tick, start_ns + 2 * tick, *acknowledgement, end_ns
    payload, *spans = pairwise(edges)
    pieces = [Piece(*payload, "RDMASend", *place, move.size, "ROCE", "RDMA_SEND_PAYLOAD")]
    for notify, wait in zip(spans[::2], spans[1::2], strict=True):
        pieces += signal(*notify, *place, by_rdma=True), Piece(*wait, "Notify_Wait", *place)
    return pieces
