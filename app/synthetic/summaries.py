"""The vendor's summaries of a timeline, by the vendor's definitions.

They share no code with the warehouse's SQL, so each can check the other.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from .cluster import Cluster, marks_steps
from .timeline import (
    FRAMEWORK_LEVELS,
    MAIN_PLANE,
    CommunicationOp,
    Kernel,
    Piece,
    RankTimeline,
    Span,
)

_LARGE_PACKET_BYTES = {"HCCS": 32_000_000, "RDMA": 500_000}
_TRANSPORT_BY_LINK = {"ON_CHIP": "LOCAL", "HCCS": "HCCS", "HCCS_SW": "HCCS", "ROCE": "RDMA"}


@dataclass(frozen=True, slots=True)
class Window:
    """What the vendor summarises together: a step, or everything when steps are not marked."""

    step: int | None
    start_ns: int | None
    kernels: list[Kernel]
    ops: list[CommunicationOp]

    @property
    def label(self) -> str:
        return "step" if self.step is None else f"step{self.step}"


def windows(cluster: Cluster, timeline: RankTimeline) -> list[Window]:
    """Return the windows that have device work. Without marks, MindSpore calls its only one 0."""
    if marks_steps(cluster, timeline.rank):
        found = _marked_windows(timeline)
    else:
        step = 0 if cluster.framework == "mindspore" else None
        found = [Window(step, None, timeline.kernels, timeline.communication_ops)]
    return [window for window in found if window.kernels or window.ops]


def _marked_windows(timeline: RankTimeline) -> list[Window]:
    by_step = {step.id: Window(step.id, step.start_ns, [], []) for step in timeline.steps}
    for kernel in timeline.kernels:
        by_step[kernel.step].kernels.append(kernel)
    for op in timeline.communication_ops:
        by_step[op.step].ops.append(op)
    return list(by_step.values())


def step_trace_ns(window: Window, framework: str) -> dict[str, int]:
    """Return the columns of `StepTraceTime` after the step, in order."""
    work: list[Span] = [*window.kernels, *window.ops]
    first_ns = min(span.start_ns for span in work)
    span_ns = _extent_ns(work)
    computing = _covered_ns(window.kernels)
    communication = _covered_ns(window.ops)
    busy = _covered_ns(work)
    if framework == "mindspore":  # its stage runs from the first communication op to the last
        bubble = sum(op.duration_ns for op in window.ops if op.kind == "p2p")
        stage = _extent_ns(window.ops) - bubble
    else:  # torch_npu never counts `hcom_batchSendRecv`
        bubble = sum(op.duration_ns for op in window.ops if op.op_type == "hcom_receive_")
        stage = span_ns - bubble
    return {
        "computing": computing,
        "communication_not_overlapped": busy - computing,
        "overlapped": computing + communication - busy,
        "communication": communication,
        "free": span_ns - busy,
        "stage": stage,
        "bubble": bubble,
        "communication_not_overlapped_and_exclude_receive": busy - computing - bubble,
        "preparing": 0 if window.start_ns is None else first_ns - window.start_ns,
    }


def _extent_ns(spans: Sequence[Span]) -> int:
    if not spans:
        return 0
    return max(span.end_ns for span in spans) - min(span.start_ns for span in spans)


def _covered_ns(spans: Iterable[Span]) -> int:
    covered_ns = reached_ns = 0
    for span in sorted(spans, key=lambda span: span.start_ns):
        covered_ns += max(0, span.end_ns - max(span.start_ns, reached_ns))
        reached_ns = max(reached_ns, span.end_ns)
    return covered_ns


def with_waits(timeline: RankTimeline) -> Iterator[tuple[Kernel | CommunicationOp, int]]:
    """Yield the rows of the kernel details, each with its gap to the row before, on any stream."""
    rows: list[Kernel | CommunicationOp] = [*timeline.kernels, *timeline.communication_ops]
    rows.sort(key=lambda row: row.start_ns)
    previous_end_ns = rows[0].start_ns if rows else 0
    for row in rows:
        yield row, max(0, row.start_ns - previous_end_ns)
        previous_end_ns = row.end_ns


def api_durations(timeline: RankTimeline) -> dict[tuple[str, str], list[int]]:
    """Return the durations of CANN calls by level and name."""
    durations = defaultdict(list)
    for call in timeline.host_calls:
        if call.level not in FRAMEWORK_LEVELS:
            durations[call.level, call.name].append(call.duration_ns)
    return dict(durations)


def op_durations(timeline: RankTimeline) -> dict[tuple[str, str], list[int]]:
    """Return the durations of kernels by op type and core type, the costliest first."""
    durations = defaultdict(list)
    for kernel in timeline.kernels:
        durations[kernel.op_type, kernel.task_type].append(kernel.duration_ns)
    return dict(sorted(durations.items(), key=lambda entry: -sum(entry[1])))


def _joined_pieces(op: CommunicationOp) -> Iterator[Piece]:
    """Yield an op's pieces, with each RDMA transfer as one piece and no bare RDMA signal.

    The vendor times a payload up to the end of the fourth piece after it; in a point-to-point op,
    the second.
    """
    pieces = iter(op.pieces)
    for piece in pieces:
        if piece.kind != "RDMASend":
            yield piece
        elif piece.rdma_type == "RDMA_SEND_PAYLOAD":
            *_, last = islice(pieces, 2 if op.kind == "p2p" else 4)
            yield replace(piece, end_ns=last.end_ns)


def communication_times_ns(op: CommunicationOp) -> dict[str, int]:
    """Split an op's duration as the vendor does, by looking at its main plane alone."""
    main = [piece for piece in _joined_pieces(op) if piece.plane == MAIN_PLANE]
    transfers = [piece for piece in main if piece.link not in (None, "ON_CHIP")]
    waits = [piece for piece in main if piece.kind == "Notify_Wait"]
    first_transfer_ns = min((piece.start_ns for piece in transfers), default=op.end_ns)
    transit_ns = sum(piece.duration_ns for piece in transfers)
    wait_ns = sum(piece.duration_ns for piece in waits)
    return {
        "Elapse": op.duration_ns,
        "Transit": transit_ns,
        "Wait": wait_ns,
        "Synchronization": sum(p.duration_ns for p in waits if p.start_ns < first_transfer_ns),
        "Idle": op.duration_ns - transit_ns - wait_ns,
    }


@dataclass(slots=True)
class Traffic:
    """Transfers over one kind of link, added up in the vendor's units."""

    transport: str
    pieces: list[Piece] = field(default_factory=list)

    @property
    def megabytes(self) -> float:
        return sum(piece.size for piece in self.pieces) / 1e6

    @property
    def milliseconds(self) -> float:
        return sum(piece.duration_ns for piece in self.pieces) / 1e6

    @property
    def bandwidth(self) -> float:
        return round(self.megabytes / self.milliseconds, 4) if self.pieces else 0

    @property
    def large_packet_ratio(self) -> float:
        limit = _LARGE_PACKET_BYTES.get(self.transport)
        if limit is None or not self.pieces:
            return 0
        return round(sum(piece.size > limit for piece in self.pieces) / len(self.pieces), 4)

    @property
    def size_distribution(self) -> dict[float, tuple[int, float]]:
        """Count and total milliseconds by packet size in MB. The vendor gives none for SDMA."""
        durations = defaultdict(list)
        if self.transport != "SDMA":
            for piece in self.pieces:
                durations[piece.size].append(piece.duration_ns)
        return {size / 1e6: (len(times), sum(times) / 1e6) for size, times in durations.items()}


def traffic_by_transport(ops: Iterable[CommunicationOp]) -> list[Traffic]:
    """Return traffic for each of the vendor's five transports. SDMA repeats the on-node links."""
    traffic = {name: Traffic(name) for name in ("RDMA", "HCCS", "PCIE", "SDMA", "SIO")}
    for op in ops:
        for piece in _joined_pieces(op):
            if piece.link == "ROCE":
                traffic["RDMA"].pieces.append(piece)
            elif piece.link in ("HCCS", "HCCS_SW"):
                traffic["HCCS"].pieces.append(piece)
                traffic["SDMA"].pieces.append(piece)
    return list(traffic.values())


@dataclass(frozen=True, slots=True)
class MatrixEntry:
    kind: str
    name: str
    group_hash: str
    src: int
    dst: int
    traffic: Traffic
    op_name: str  # the op shown as an example; empty in a total


def links_of(op: CommunicationOp) -> dict[tuple[int, int], Traffic]:
    """Return an op's traffic by the positions of its source and its target."""
    links: dict[tuple[int, int], Traffic] = {}
    for piece in _joined_pieces(op):
        if piece.link:
            traffic = Traffic(_TRANSPORT_BY_LINK[piece.link])
            links.setdefault((piece.src, piece.dst), traffic).pieces.append(piece)
    return links


def link_matrix(window: Window) -> Iterator[MatrixEntry]:
    """Yield each link's total per op type and group, and its fastest and slowest single ops."""
    links: dict[tuple[str, str, str, int, int], dict[str, Traffic]] = defaultdict(dict)
    for op in window.ops:
        family = op.kind, op.op_type.split("_")[1].lower(), op.group.hash
        for ends, traffic in links_of(op).items():
            links[*family, *ends][op.name] = traffic

    for (kind, op_type, group_hash, src, dst), by_op in links.items():
        ranked = sorted(by_op.items(), key=lambda entry: -entry[1].bandwidth)
        pieces = [piece for traffic in by_op.values() for piece in traffic.pieces]
        entries = {
            "top1": ranked[0],
            "middle": ranked[len(ranked) // 2],
            **{f"bottom{place}": ranked[-place] for place in (1, 2, 3) if place <= len(ranked)},
            "total": ("", Traffic(ranked[0][1].transport, pieces)),
        }
        for suffix, (op_name, traffic) in entries.items():
            yield MatrixEntry(kind, f"{op_type}-{suffix}", group_hash, src, dst, traffic, op_name)
