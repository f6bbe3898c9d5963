"""Write small traces as PyTorch's profiler does on a GPU. Times are in microseconds."""

import gzip
import json
import re
from itertools import count

BASE_NS = 1_790_000_000 * 10**9
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
SEND_RECV = "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)"


class GpuTrace:
    def __init__(self, rank=None, world_size=None, groups=(), api="cuda"):
        self.events, self._ids, self._api = [], count(1), api
        self.members = {"schemaVersion": 1, "baseTimeNanoseconds": BASE_NS}
        if rank is not None:
            self.members["distributedInfo"] = {
                "rank": rank,
                "world_size": world_size,
                "pg_config": [
                    {"pg_name": name, "pg_desc": description, "pg_size": len(ranks), "ranks": ranks}
                    for name, description, ranks in groups
                ],
            }

    def event(self, category, name, start, length, thread=100, **args):
        """A time may be given as text, which is written as a number with every digit."""
        event = {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": thread}
        self.events.append(event | {"ts": start, "dur": length, "args": args})

    def step(self, number, start, length):
        self.event("user_annotation", f"ProfilerStep#{number}", start, length)

    def kernel(self, name, start, length, *, op="aten::mm", launch=None, stream=7, **args):
        """Add a kernel, with the op and the call that launch it, by default 5 us earlier."""
        launch = float(start) - 5 if launch is None else launch
        args = {"correlation": next(self._ids), "device": 0, "stream": stream} | args
        if op:
            shapes = {"Input Dims": [[4, 8], [8, 2]], "Input type": ["float", "float"]}
            self.event("cpu_op", op, launch - 1, 3, **shapes)
        call = f"{self._api}LaunchKernel"
        self.event("cuda_runtime", call, launch, 1, correlation=args["correlation"])
        self.event("kernel", name, start, length, thread=stream, **args)

    def collective(self, kind, group, start, length, *, name=ALL_REDUCE, stream=20, **args):
        described = {"Collective name": kind, "In msg nelems": 1024, "dtype": "Float"}
        if group is not None:
            args = described | {"Process Group Name": group} | args
        self.kernel(name, start, length, op="record_param_comms", stream=stream, **args)

    def memory(self, time, size, address, allocated):
        args = {"Device Type": 1, "Device Id": 0, "Addr": address, "Bytes": size}
        args |= {"Total Allocated": allocated, "Total Reserved": 4096}
        self.events.append({"ph": "i", "name": "[memory]", "tid": 100, "ts": time, "args": args})

    def text(self, events_first=False):
        events = {"traceEvents": self.events}
        whole = events | self.members if events_first else self.members | events
        text = json.dumps(whole | {"traceName": "trace.json"}, indent=1)
        return re.sub(r'("(?:ts|dur)": )"([\d.]+)"', r"\1\2", text)

    def write(self, path, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        content = self.text(**options).encode()
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
        return path
