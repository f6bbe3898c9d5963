"""The host's side of one rank: the calls that hand work to the device."""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from .cluster import Cluster
from .hardware import MODEL_ID, NO_ID
from .timeline import HostCall, RankTimeline
from .workload import Tensor

_MINDSPORE_LAUNCH = "Kernel::KernelLaunch::Default/network-Net"
_MODEL_LOAD_LEAD_NS = 60 * 10**9
_LOAD_CALL_NS = 10_000


class Launch(NamedTuple):
    at_ns: int  # when the task was handed to the device
    connection_id: int = 0
    model_id: int = NO_ID


class Host:
    """Launches each op as the framework reaches it. It records calls only if `detailed`."""

    def __init__(
        self, cluster: Cluster, timeline: RankTimeline, vary: Callable[[float], int], detailed: bool
    ) -> None:
        self.now_ns = timeline.start_ns
        self._cluster = cluster
        self._calls = timeline.host_calls
        self._vary = vary
        self._detailed = detailed
        self._main_thread = timeline.pid
        self._queue_thread = timeline.pid + 1
        self._connection_ids = count(100)
        self._slowdown = 1.0
        self._launches_in_step = 0

    def start_step(self, slowdown: float) -> None:
        self._slowdown = slowdown
        self._launches_in_step = 0

    def spend(self, name: str, duration_ns: int, inputs: tuple[Tensor, ...] = ()) -> int:
        """Run a framework op on the main thread, and return when it started."""
        start_ns = self.now_ns + 2_000
        self.now_ns = start_ns + duration_ns
        if self._detailed:
            call = HostCall(start_ns, self.now_ns, "op", name, self._main_thread, inputs=inputs)
            self._calls.append(call)
        return start_ns

    def synchronize(self, until_ns: int) -> None:
        start_ns = self.now_ns
        self.spend("aten::item", until_ns + 5_000 - start_ns)
        name = "aclrtSynchronizeStreamWithTimeout"
        self._add_cann_call(start_ns + 5_000, until_ns, "acl", name, self._main_thread)

    def launch(
        self, framework_op: str, api: str, item: str, inputs: tuple[Tensor, ...] = ()
    ) -> Launch:
        """Record the nested calls, on two threads, that take one op to the device."""
        tick = self._vary(3_000 * self._slowdown)
        start_ns = self.spend(framework_op, 20 * tick, inputs)
        at = range(start_ns, start_ns + 20 * tick, tick)
        if not self._detailed:
            return Launch(at[17])
        thread = self._queue_thread
        is_communication = api.startswith("Hccl")

        if self._cluster.framework == "pytorch":
            dispatch = HostCall(at[2], at[7], "op", api, self._main_thread)
        else:  # MindSpore's launch op encloses the CANN calls, on their thread
            name = f"{_MINDSPORE_LAUNCH}/{framework_op}-op{self._launches_in_step}"
            dispatch = HostCall(at[8], at[19], "op", name, thread)
        self._launches_in_step += 1
        self._calls.append(dispatch)
        self._pass_through_queue(api, enqueue=(at[5], at[6]), dequeue=(at[8], at[19]))
        self._add_cann_call(at[9], at[18], "acl", item if is_communication else api, thread)
        dispatch.connection_id = self._add_cann_call(at[11], at[17], "node", "launch", thread, item)
        if is_communication:
            self._add_cann_call(at[12], at[16], "hccl", "Launch_Ffts", thread)
        if self._cluster.level == 2:
            self._add_cann_call(at[13], at[15], "runtime", "KernelLaunch", thread)
        return Launch(at[17], dispatch.connection_id)

    def call_runtime(self, api: str) -> Launch:
        """Record a queued call that starts a copy or an event, which has no `launch`."""
        tick = self._vary(2_000 * self._slowdown)
        at = range(self.now_ns, self.now_ns + 9 * tick, tick)
        self.now_ns = at[8]
        if not self._detailed:
            return Launch(at[7])
        self._pass_through_queue(api, enqueue=(at[1], at[2]), dequeue=(at[3], at[8]))
        return Launch(at[7], self._add_cann_call(at[4], at[7], "acl", api, self._queue_thread))

    def _pass_through_queue(
        self, api: str, enqueue: tuple[int, int], dequeue: tuple[int, int]
    ) -> None:
        correlation_id = next(self._connection_ids)
        if self._cluster.framework == "pytorch":  # the task queue is torch_npu's
            self._calls += (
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
        if self._detailed:
            self._calls.append(HostCall(start_ns, end_ns, level, name, thread, connection_id, item))
        return connection_id


class GraphHost(Host):
    """Launches each task once, when the model loads. Every run of the graph points back there."""

    def __init__(
        self, cluster: Cluster, timeline: RankTimeline, vary: Callable[[float], int], detailed: bool
    ) -> None:
        super().__init__(cluster, timeline, vary, detailed)
        self._load_ns = timeline.start_ns - _MODEL_LOAD_LEAD_NS
        self._loaded: list[int] = []  # the connection id of each task of the graph
        self._executed_ns = 0

    def execute(self) -> None:
        """Start this step's run of the graph."""
        self._executed_ns = super().call_runtime("aclmdlExecuteAsync").at_ns

    def launch(
        self, framework_op: str, api: str, item: str, inputs: tuple[Tensor, ...] = ()
    ) -> Launch:
        return self._next_task("node", "launch", item)

    def call_runtime(self, api: str) -> Launch:
        if api == "aclrtMemcpyAsync":  # the batch is copied in before the graph runs
            return super().call_runtime(api)
        return self._next_task("acl", api)

    def _next_task(self, level: str, name: str, item: str | None = None) -> Launch:
        position = self._launches_in_step
        self._launches_in_step += 1
        if position == len(self._loaded):
            start_ns = self._load_ns + 2 * position * _LOAD_CALL_NS
            span = start_ns, start_ns + _LOAD_CALL_NS
            self._loaded.append(self._add_cann_call(*span, level, name, self._main_thread, item))
        return Launch(self._executed_ns, self._loaded[position], MODEL_ID)
