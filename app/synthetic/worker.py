"""One rank while it is simulated: a host that queues work, and device streams that run it later."""

from collections import Counter
from itertools import count
from random import Random
from typing import NamedTuple

from .cluster import Cluster
from .counters import kernel_counters
from .hardware import CUBE_CORES, TASK_ID_LIMIT, VECTOR_CORES
from .timeline import DeviceTask, HostCall, Kernel, MemoryBlock, MemoryUse, RankTimeline, Step
from .workload import LAYER_PARAMETERS, TOKENS, Operator, Tensor

COMPUTE_STREAM = 2
DATA_LOADER = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"

_DATA_LOADER_NS = 500_000
_SESSION_MARGIN_NS = 5_000_000
_LAUNCH_LATENCY_NS = 8_000
_TASK_GAP_NS = 2_500
_EVENT_NS = 20
_BYTES_PER_PARAMETER = 12
_RESERVATION_BYTES = 512 * 2**20


class Slot(NamedTuple):
    """A task's place on a stream, and the step in which it was launched."""

    start_ns: int
    step: int
    stream_id: int
    task_id: int
    connection_id: int


class Worker:
    """Builds the timeline of one rank. Its clocks are those of its own host."""

    def __init__(self, cluster: Cluster, rank: int) -> None:
        self.rank = rank
        self.host = cluster.host_of(rank)
        self.step = cluster.first_step
        self._cluster = cluster
        # One generator per rank, so that a fault on one leaves the noise of all as it was.
        self._random = Random(f"{cluster.seed}/rank/{rank}")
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
        self._main_thread = self.timeline.pid
        self._queue_thread = self.timeline.pid + 1
        self._host_ns = self._step_start_ns = self.timeline.start_ns + self.vary(_SESSION_MARGIN_NS)
        self._stream_free_ns: dict[int, int] = {}
        self._stream_tasks: Counter[int] = Counter()
        self._connection_ids = count(100)
        self._slowdown = cluster.slow_compute.get(rank, 1.0)
        if cluster.stage_load:
            self._slowdown *= cluster.stage_load[self.timeline.stage]
        self._allocated = cluster.layers * LAYER_PARAMETERS * _BYTES_PER_PARAMETER
        self._reserved = 0
        self._batch: MemoryBlock | None = None

    def vary(self, duration_ns: float) -> int:
        noise = self._cluster.noise
        return max(1, round(duration_ns * self._random.uniform(1 - noise, 1 + noise)))

    def load_batch(self) -> None:
        duration_ns = self.vary(_DATA_LOADER_NS) + self._cluster.slow_host.get(self.rank, 0)
        self._spend(DATA_LOADER, duration_ns)
        if self._batch:
            self.release(self._batch)
        self._batch = self.allocate("aten::empty_strided", TOKENS.size)
        slot = self._call_runtime("aclrtMemcpyAsync", COMPUTE_STREAM)
        self._add_task("MEMCPY_ASYNC", "PCIE_DMA_SQE", slot, slot.start_ns + self.vary(12_000))

    def run(self, operator: Operator) -> None:
        name = operator.kernel_name
        is_pytorch = self._cluster.framework == "pytorch"
        framework_op = operator.framework_op if is_pytorch else operator.op_type
        slot = self._launch(framework_op, operator.api, name, COMPUTE_STREAM, operator.inputs)
        slowdown = self._slowdown * self._cluster.slow_ops.get(operator.op_type, 1.0)
        duration_ns = self.vary(operator.healthy_ns * slowdown)
        kernel = Kernel(
            **slot._asdict(),
            end_ns=slot.start_ns + duration_ns,
            name=name,
            op_type=operator.op_type,
            task_type=operator.task_type,
            block_dim=VECTOR_CORES if operator.task_type == "AI_VECTOR_CORE" else CUBE_CORES,
            mix_block_dim=VECTOR_CORES if operator.task_type == "MIX_AIC" else 0,
            inputs=operator.inputs,
            outputs=operator.outputs,
            flops=operator.flops,
            counters=kernel_counters(operator, duration_ns, self._cluster.counters),
        )
        self.timeline.kernels.append(kernel)
        self.occupy(COMPUTE_STREAM, kernel.end_ns)

    def launch_communication(self, framework_op: str, api: str, op_type: str, stream: int) -> Slot:
        """Queue a communication op behind the kernels so far. Later kernels do not wait for it."""
        self.order_streams(first=COMPUTE_STREAM, then=stream)
        return self._launch(framework_op, api, op_type, stream)

    def order_streams(self, first: int, then: int) -> None:
        """Hold one stream back until another has finished what is queued on it."""
        record = self._call_runtime("aclrtRecordEvent", first)
        recorded_ns = record.start_ns + _EVENT_NS
        self._add_task("EVENT_RECORD", "EVENT_RECORD_SQE", record, recorded_ns)
        wait = self._call_runtime("aclrtStreamWaitEvent", then)
        released_ns = max(wait.start_ns, recorded_ns) + _EVENT_NS
        self._add_task("EVENT_WAIT", "EVENT_WAIT_SQE", wait, released_ns)

    def occupy(self, stream: int, until_ns: int) -> None:
        self._stream_free_ns[stream] = until_ns

    def finish_step(self) -> None:
        """Read the loss, which makes the host wait for the device."""
        start_ns = self._host_ns
        idle_ns = max(start_ns + 10_000, *self._stream_free_ns.values()) + self.vary(20_000)
        synchronize = "aclrtSynchronizeStreamWithTimeout"
        self._spend("aten::item", idle_ns + 5_000 - start_ns)
        self._add_cann_call(start_ns + 5_000, idle_ns, "acl", synchronize, self._main_thread)
        self._host_ns += self.vary(100_000)
        self.timeline.steps.append(Step(self._step_start_ns, self._host_ns, self.step))
        self.timeline.end_ns = self._host_ns + _SESSION_MARGIN_NS
        self.step += 1
        self._step_start_ns = self._host_ns = self._host_ns + 10_000

    def allocate(self, name: str, size: int) -> MemoryBlock:
        block = MemoryBlock(name, size, self._change_memory(size))
        self.timeline.memory_blocks.append(block)
        return block

    def release(self, block: MemoryBlock) -> None:
        block.release = self._change_memory(-block.size)

    def _change_memory(self, change: int) -> MemoryUse:
        self._host_ns += 1_000
        self._allocated += change
        while self._reserved < self._allocated:
            self._reserved += _RESERVATION_BYTES
        use = MemoryUse(self._host_ns, self._allocated, self._reserved)
        self.timeline.memory_use.append(use)
        return use

    def _spend(self, name: str, duration_ns: int, inputs: tuple[Tensor, ...] = ()) -> int:
        """Run a framework op on the main thread, and return when it started."""
        start_ns = self._host_ns + 2_000
        self._host_ns = start_ns + duration_ns
        call = HostCall(start_ns, self._host_ns, "op", name, self._main_thread, inputs=inputs)
        self.timeline.host_calls.append(call)
        return start_ns

    def _launch(
        self, framework_op: str, api: str, item: str, stream: int, inputs: tuple[Tensor, ...] = ()
    ) -> Slot:
        """Record the nested calls, on two threads, that take one op to the device."""
        tick = self.vary(3_000)
        start_ns = self._spend(framework_op, 20 * tick, inputs)
        at = range(start_ns, start_ns + 20 * tick, tick)
        thread = self._queue_thread
        is_communication = stream != COMPUTE_STREAM

        dispatch = HostCall(at[2], at[7], "op", api, self._main_thread)
        self.timeline.host_calls.append(dispatch)
        self._pass_through_queue(api, enqueue=(at[5], at[6]), dequeue=(at[8], at[19]))
        self._add_cann_call(at[9], at[18], "acl", item if is_communication else api, thread)
        dispatch.connection_id = self._add_cann_call(at[11], at[17], "node", "launch", thread, item)
        if is_communication:
            self._add_cann_call(at[12], at[16], "hccl", "Launch_Ffts", thread)
        if self._cluster.level == 2:
            self._add_cann_call(at[13], at[15], "runtime", "KernelLaunch", thread)
        return self._next_slot(stream, at[17], dispatch.connection_id)

    def _call_runtime(self, api: str, stream: int) -> Slot:
        """Record a queued call that starts a copy or an event, which has no `launch`."""
        tick = self.vary(2_000)
        at = range(self._host_ns, self._host_ns + 9 * tick, tick)
        self._host_ns = at[8]
        self._pass_through_queue(api, enqueue=(at[1], at[2]), dequeue=(at[3], at[8]))
        connection_id = self._add_cann_call(at[4], at[7], "acl", api, self._queue_thread)
        return self._next_slot(stream, at[7], connection_id)

    def _pass_through_queue(
        self, api: str, enqueue: tuple[int, int], dequeue: tuple[int, int]
    ) -> None:
        correlation_id = next(self._connection_ids)
        self.timeline.host_calls += (
            HostCall(*enqueue, "queue", "Enqueue", self._main_thread, correlation_id),
            HostCall(*dequeue, "queue", f"Dequeue@{api}", self._queue_thread, correlation_id),
        )

    def _add_cann_call(
        self,
        start_ns: int,
        end_ns: int,
        level: str,
        name: str,
        thread: int,
        item: str | None = None,
    ) -> int:
        connection_id = next(self._connection_ids)
        call = HostCall(start_ns, end_ns, level, name, thread, connection_id, item)
        self.timeline.host_calls.append(call)
        return connection_id

    def _next_slot(self, stream: int, launched_ns: int, connection_id: int) -> Slot:
        stream_ready_ns = self._stream_free_ns.get(stream, 0) + _TASK_GAP_NS
        start_ns = max(launched_ns + _LAUNCH_LATENCY_NS, stream_ready_ns)
        self._stream_tasks[stream] += 1
        task_id = self._stream_tasks[stream] % TASK_ID_LIMIT
        return Slot(start_ns, self.step, stream, task_id, connection_id)

    def _add_task(self, name: str, hardware_type: str, slot: Slot, end_ns: int) -> None:
        task = DeviceTask(**slot._asdict(), end_ns=end_ns, name=name, hardware_type=hardware_type)
        self.timeline.other_tasks.append(task)
        self.occupy(slot.stream_id, end_ns)
