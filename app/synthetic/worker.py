"""One rank while it is simulated: a host that queues work, and device streams that run it later."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from .cluster import Cluster, model_of
from .counters import kernel_counters
from .hardware import CUBE_CORES, TASK_ID_LIMIT, VECTOR_CORES
from .host import GraphHost, Host, Launch
from .timeline import DeviceTask, Kernel, MemoryBlock, MemoryUse, RankTimeline, Step
from .workload import TOKENS, Operator

COMPUTE_STREAM = 2
DATA_LOADER = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"

_DATA_LOADER_NS = 500_000
_SESSION_MARGIN_NS = 5_000_000
_LAUNCH_LATENCY_NS = 8_000
_TASK_GAP_NS = 2_500
_EVENT_NS = 20
_BYTES_PER_PARAMETER = 12
_RESERVATION_BYTES = 512 * 2**20
# Blocks on a kernel's main kind of core, and on the other kind.
_BLOCKS = {
    "AI_CORE": (CUBE_CORES, 0),
    "AI_VECTOR_CORE": (VECTOR_CORES, 0),
    "MIX_AIC": (CUBE_CORES, VECTOR_CORES),
    "MIX_AIV": (VECTOR_CORES, 0),
}


class Slot(NamedTuple):
    """A task's place on a stream, and the step in which it was launched."""

    start_ns: int
    step: int
    stream_id: int
    task_id: int
    connection_id: int
    model_id: int


class Worker:
    """Builds the timeline of one rank. Its clocks are those of its own host.

    Unless it is `detailed`, the times are the same but the timeline keeps only the steps.
    """

    def __init__(self, cluster: Cluster, rank: int, detailed: bool) -> None:
        self.rank = rank
        self.host = cluster.host_of(rank)
        self.step = cluster.first_step
        self.detailed = detailed
        self._cluster = cluster
        self._model = model_of(cluster)
        # One generator per rank, and one draw per duration, so that a fault leaves all noise alone.
        self._uniform = Random(f"{cluster.seed}/rank/{rank}").uniform
        self._noise = 1 - cluster.noise, 1 + cluster.noise
        self._end_random = Random(f"{cluster.seed}/ends/{rank}")
        skew = cluster.clock_skew_ns
        offset_ns = Random(f"{cluster.seed}/host/{self.host}").randint(-skew, skew)
        self.timeline = RankTimeline(
            start_ns=cluster.start_ns + offset_ns,
            end_ns=cluster.start_ns + offset_ns,
            rank=rank,
            device_id=rank % cluster.ranks_per_host,
            host=f"node{self.host}",
            pid=40_000 + 10 * rank,
            stage=cluster.stage_of(rank),
            profiled=rank not in cluster.unprofiled,
            clock_offset_ns=offset_ns,
        )
        host_type = GraphHost if cluster.graph_mode else Host
        self._cpu = host_type(cluster, self.timeline, self.vary, detailed)
        self._cpu.now_ns += self.vary(_SESSION_MARGIN_NS)
        self._step_start_ns = self._cpu.now_ns
        self._stream_free_ns: dict[int, int] = {}
        self._stream_tasks: Counter[int] = Counter()
        self._faults_apply = True
        self._slowdown = 1.0
        self._allocated = cluster.layers * self._model.parameters * _BYTES_PER_PARAMETER
        self._reserved = 0
        self._batch: MemoryBlock | None = None

    def vary(self, duration_ns: float) -> int:
        return round(duration_ns * self._uniform(*self._noise)) or 1

    def end_delay_ns(self) -> int:
        """Draw how long after the common end of a collective this rank leaves it."""
        return round(self._cluster.end_spread_ns * self._end_random.random())

    def expert_load(self, layer: int) -> float:
        load = self._cluster.expert_load.get(self.rank, 1.0) if self._faults_apply else 1.0
        return load[layer] if isinstance(load, Sequence) else load

    def start_step(self) -> None:
        """Clear the gradients and load a batch."""
        cluster = self._cluster
        self._faults_apply = self.step in cluster.fault_steps.get(self.rank, (self.step,))
        self._slowdown = cluster.slow_compute.get(self.rank, 1.0) if self._faults_apply else 1.0
        if cluster.stage_load:
            self._slowdown *= cluster.stage_load[self.timeline.stage]
        self._cpu.start_step(cluster.slow_launch.get(self.rank, 1.0) if self._faults_apply else 1.0)
        if isinstance(self._cpu, GraphHost):
            self._stream_tasks.clear()  # a task of a graph keeps its id from run to run
            self._load_batch()
            self._cpu.execute()
            self.run(self._model.zero_gradients)
        else:
            # A kernel comes first, so that a slow loader is a gap within the step's device span.
            self.run(self._model.zero_gradients)
            self._load_batch()

    def run(self, operator: Operator) -> None:
        self.finish_kernel(operator, *self.start_kernel(operator))

    def start_kernel(self, operator: Operator) -> tuple[Slot, int]:
        """Launch a kernel, and return its slot and when its own work is done."""
        is_pytorch = self._cluster.framework == "pytorch"
        framework_op = operator.framework_op if is_pytorch else operator.op_type
        launch = self._cpu.launch(framework_op, operator.api, operator.kernel_name, operator.inputs)
        slot = self._next_slot(COMPUTE_STREAM, launch)
        slowdown = self._slowdown * self._cluster.slow_ops.get(operator.op_type, 1.0)
        return slot, slot.start_ns + self.vary(operator.healthy_ns * slowdown)

    def finish_kernel(
        self, operator: Operator, slot: Slot, end_ns: int, collective_id: int | None = None
    ) -> None:
        self.occupy(COMPUTE_STREAM, end_ns)
        if not self.detailed:
            return
        block_dim, mix_block_dim = _BLOCKS[operator.task_type]
        kernel = Kernel(
            **slot._asdict(),
            end_ns=end_ns,
            name=operator.kernel_name,
            collective_id=collective_id,
            op_type=operator.op_type,
            task_type=operator.task_type,
            block_dim=block_dim,
            mix_block_dim=mix_block_dim,
            inputs=operator.inputs,
            outputs=operator.outputs,
            flops=operator.flops,
            counters=kernel_counters(operator, end_ns - slot.start_ns, self._cluster.counters),
        )
        self.timeline.kernels.append(kernel)

    def launch_communication(self, framework_op: str, api: str, op_type: str, stream: int) -> Slot:
        """Queue a communication op behind the kernels so far. Later kernels do not wait for it."""
        self.order_streams(first=COMPUTE_STREAM, then=stream)
        if self._cluster.framework != "pytorch":
            framework_op = api.removeprefix("Hccl")
        return self._next_slot(stream, self._cpu.launch(framework_op, api, op_type))

    def order_streams(self, first: int, then: int) -> None:
        """Hold one stream back until another has finished what is queued on it."""
        record = self._next_slot(first, self._cpu.call_runtime("aclrtRecordEvent"))
        recorded_ns = record.start_ns + _EVENT_NS
        self._add_task("EVENT_RECORD", "EVENT_RECORD_SQE", record, recorded_ns)
        wait = self._next_slot(then, self._cpu.call_runtime("aclrtStreamWaitEvent"))
        released_ns = max(wait.start_ns, recorded_ns) + _EVENT_NS
        self._add_task("EVENT_WAIT", "EVENT_WAIT_SQE", wait, released_ns)

    def occupy(self, stream: int, until_ns: int) -> None:
        self._stream_free_ns[stream] = until_ns

    def finish_step(self) -> None:
        """Read the loss, which makes the host wait for the device."""
        cpu = self._cpu
        idle_ns = max(cpu.now_ns + 10_000, *self._stream_free_ns.values()) + self.vary(20_000)
        cpu.synchronize(idle_ns)
        cpu.now_ns += self.vary(100_000)
        self.timeline.steps.append(Step(self._step_start_ns, cpu.now_ns, self.step))
        self.timeline.end_ns = cpu.now_ns + _SESSION_MARGIN_NS
        self.step += 1
        self._step_start_ns = cpu.now_ns = cpu.now_ns + 10_000

    def allocate(self, name: str, size: int) -> MemoryBlock:
        block = MemoryBlock(name, size, self._change_memory(size))
        if self.detailed:
            self.timeline.memory_blocks.append(block)
        return block

    def release(self, block: MemoryBlock) -> None:
        block.release = self._change_memory(-block.size)

    def _load_batch(self) -> None:
        delay_ns = self._cluster.slow_host.get(self.rank, 0) if self._faults_apply else 0
        self._cpu.spend(DATA_LOADER, self.vary(_DATA_LOADER_NS) + delay_ns)
        if self._batch:
            self.release(self._batch)
        self._batch = self.allocate("aten::empty_strided", TOKENS.size)
        slot = self._next_slot(COMPUTE_STREAM, self._cpu.call_runtime("aclrtMemcpyAsync"))
        self._add_task("MEMCPY_ASYNC", "PCIE_DMA_SQE", slot, slot.start_ns + self.vary(12_000))

    def _change_memory(self, change: int) -> MemoryUse:
        self._cpu.now_ns += 1_000
        self._allocated += change
        while self._reserved < self._allocated:
            self._reserved += _RESERVATION_BYTES
        use = MemoryUse(self._cpu.now_ns, self._allocated, self._reserved)
        if self.detailed:
            self.timeline.memory_use.append(use)
        return use

    def _next_slot(self, stream: int, launch: Launch) -> Slot:
        stream_ready_ns = self._stream_free_ns.get(stream, 0) + _TASK_GAP_NS
        start_ns = max(launch.at_ns + _LAUNCH_LATENCY_NS, stream_ready_ns)
        self._stream_tasks[stream] += 1
        task_id = self._stream_tasks[stream] % TASK_ID_LIMIT
        return Slot(start_ns, self.step, stream, task_id, launch.connection_id, launch.model_id)

    def _add_task(self, name: str, hardware_type: str, slot: Slot, end_ns: int) -> None:
        self.occupy(slot.stream_id, end_ns)
        if self.detailed:
            self.timeline.other_tasks.append(
                DeviceTask(**slot._asdict(), end_ns=end_ns, name=name, hardware_type=hardware_type)
            )
