"""A kernel's place in the model, where checkpoints and the user's ranges could confuse it."""

from support import load, rows
from support.kineto import GpuTrace

MAIN, AUTOGRAD = 100, 200


class Model(GpuTrace):
    def module(self, name, start, length, thread=MAIN):
        self.event("python_function", f"nn.Module: {name}", start, length, thread)

    def op(self, kernel, start, number=-1, thread=MAIN):
        self.event("cpu_op", "aten::mm", start, 10, thread, **{"Sequence number": number})
        self.event("cuda_runtime", "cudaLaunchKernel", start + 2, 2, thread, correlation=start)
        self.event("kernel", kernel, start + 20, 20, 7, correlation=start, device=0, stream=7)

    def backward(self, name, start, length, number):
        for margin, prefix in enumerate(("autograd::engine::evaluate_function: ", "")):
            span = start + margin, length - 2 * margin
            self.event("cpu_op", prefix + name, *span, AUTOGRAD, **{"Sequence number": number})


def test_a_checkpoint_keeps_its_path_and_takes_no_other_ops_backward(tmp_path, warehouse):
    trace = Model()
    trace.step(1, 0, 3000)
    trace.module("Net_0", 5, 500)
    trace.module("Embedding_0", 10, 100)
    trace.op("embedding", 20, number=5)
    trace.event("cpu_op", "CheckpointFunction", 200, 200, **{"Sequence number": 6})
    trace.module("Block_0", 205, 150)
    trace.op("block", 220)
    trace.backward("CheckpointFunctionBackward", 1000, 500, 6)
    trace.module("Block_0", 1005, 150, AUTOGRAD)
    trace.op("block again", 1020, number=5, thread=AUTOGRAD)  # each thread counts for itself
    for kernel, start in (("block's gradient", 1200), ("embedding's gradient", 2000)):
        trace.backward("MmBackward0", start, 100, 5)
        trace.op(kernel, start + 20, thread=AUTOGRAD)
    trace.write(tmp_path / "job/trace.json")
    load(tmp_path / "job", warehouse)
    assert rows(warehouse, "SELECT module, direction FROM kernel_details ORDER BY start_ns") == [
        ("Net_0/Embedding_0", "forward"),
        ("Net_0/Block_0", "forward"),
        ("Net_0/Block_0", "backward"),
        ("Net_0/Block_0", "backward"),
        ("Net_0/Embedding_0", "backward"),
    ]


def test_a_range_may_have_any_name_and_counts_its_work_once(tmp_path, warehouse):
    trace = Model()
    trace.step(1, 0, 1000)
    for name, start in (("Backward", 10), ("log_event", 20), ("log_event", 30)):
        trace.event("user_annotation", name, start, 500 - 2 * start)
    trace.op("kernel", 100)
    trace.write(tmp_path / "job/trace.json")
    load(tmp_path / "job", warehouse)
    assert rows(warehouse, "SELECT name, calls, kernels FROM range_time ORDER BY name") == [
        ("Backward", 1, 1),
        ("log_event", 1, 1),
    ]
    assert rows(warehouse, "SELECT direction FROM kernel_details") == [(None,)]
