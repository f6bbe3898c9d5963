"""Every rule on tiny rows. The cases of a rule share one batch, so none may leak into another."""

from collections import defaultdict
from dataclasses import dataclass

import pytest
from support.replay import REPLAY_RULES

from rankhouse.transforms.engine.missing_inputs import how_to_record
from rankhouse.transforms.engine.rule import all_rules
from rankhouse.transforms.engine.settings import Settings

US, MS, SECOND, GIB = 10**3, 10**6, 10**9, 2**30
RULES = {rule.name: rule for rule in all_rules(Settings())}


@dataclass
class Case:
    outcome: str
    tables: dict
    says: str = ""
    cost_ns: int | None = None
    rank: int | None = None


def fires(says, cost_ns=None, rank=None, **tables):
    return Case("fired", tables, says, cost_ns, rank)


def passes(**tables):
    return Case("passed", tables)


def skips(says, **tables):
    return Case("skipped", tables, says)


def span(start_ms, end_ms, **columns):
    start, end = round(start_ms * MS), round(end_ms * MS)
    return {"start_ns": start, "end_ns": end, "duration_ns": end - start} | columns


def kernel(start_ms=0, end_ms=1, **columns):
    defaults = {"kind": "compute", "name": "k", "op_type": "Op", "task_type": "AI_CORE", "step": 1}
    return span(start_ms, end_ms, **defaults | columns)


def extent(**columns):
    whole = {"start_ns": 0, "end_ns": 100 * MS, "steps": 1, "step_ns": 100 * MS, "kernels": 1}
    return [whole | columns]


def api(name, calls, total_ms, max_ms=1):
    return {"name": name, "calls": calls, "total_ns": round(total_ms * MS), "max_ns": max_ms * MS}


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def aten(names, **columns):
    return [span(i, i + 1, name=f"aten::{op}", **columns) for i, op in enumerate(names.split())]


def launches_and_waits(waits):
    """A launch every 10 ms; the first few are followed by a wait of 3 ms."""
    launches = [span(10 * i, 10 * i + 1, name="launch") for i in range(4)]
    name = "aclrtSynchronizeStreamWithTimeout"
    return launches + [span(10 * i + 1, 10 * i + 4, name=name) for i in range(waits)]


def matmul(inputs, mac, mte2=0.5, **columns):
    shapes = {"input_shapes": inputs, "output_shapes": "8192,8192", "input_data_types": "DT_BF16"}
    counters = {"aic_mac_ratio": mac, "aic_mte2_ratio": mte2}
    return [kernel(op_type="MatMulV3", op_class="matmul", **shapes | counters | columns)]


ROOFLINE = {"hardware": [{"peak_tflops": 100, "memory_gb_per_s": 1000, "memory_bytes": 10 * GIB}]}
PLACE = {"module": "Net_0/Block_1/Linear_2", "source_line": "/x/site-packages/net.py(7): forward"}


def over_logits(op_types, data_type="FLOAT", shape="7000,50000"):
    """A fused loss would move 6 bytes for each of 350 million logits, which takes 3 ms."""
    tensors = {"input_shapes": shape, "input_data_types": data_type}
    return [
        kernel(10 * i, 10 * i + 10, op_type=op, **tensors) for i, op in enumerate(op_types.split())
    ]


def levels(*mebibytes):
    """What is allocated at the end of each step of 10 ms."""
    return {
        "steps": [span(10 * i, 10 * i + 10, step=i) for i in range(len(mebibytes))],
        "memory_peaks": peak(1),
        "memory_records": [
            {"component": "PTA", "time_ns": (10 * i + 9) * MS, "allocated_bytes": size * 2**20}
            for i, size in enumerate(mebibytes)
        ],
    }


def peak(gibibytes, **columns):
    return [{"component": "PTA", "allocated_bytes": round(gibibytes * GIB)} | columns]


def attention(length, hidden, op_type="FlashAttentionScore", **counters):
    query, softmax = f"{length},1,{hidden}", f"1,16,{length},8"
    inputs, outputs = f"{query};{query};{query}", f"{softmax};{softmax};;{query}"
    if op_type.endswith("Grad"):
        inputs, outputs = f"{inputs};{query};{softmax}", inputs
    idle = {"aic_mte2_ratio": 0.5, "aiv_vec_ratio": 0.5, "aic_fixpipe_ratio": 0.5}
    return [kernel(op_type=op_type, input_shapes=inputs, output_shapes=outputs, **idle | counters)]


def vector(vec, mte2, mte3, end_ms=1):
    counters = {"aiv_vec_ratio": vec, "aiv_mte2_ratio": mte2, "aiv_mte3_ratio": mte3}
    return kernel(0, end_ms, op_type="Add", task_type="AI_VECTOR_CORE", **counters)


def chain(letters, gap_ms, **columns):
    """Kernels of 0.1 ms, each after a gap. A `|` is a communication op."""
    shared = {"input_shapes": "8", "idle_ns": round(gap_ms * MS)} | columns
    return [
        kernel(0, 0.1, kernel_id=i, name=letter, op_type=letter, **shared)
        | {"kind": "communication" if letter == "|" else "compute"}
        for i, letter in enumerate(letters)
    ]


def moving(load_ns):
    idle = dict.fromkeys(("aic_fixpipe_time_ns", "aiv_mte2_time_ns", "aiv_mte3_time_ns"), 0)
    return idle | {"aic_total_time_ns": 100, "aic_mte2_time_ns": load_ns}


def transfers(*megabytes, link_type="HCCS", transit_ms=1):
    shared = {"link_type": link_type, "transit_ns": transit_ms * MS, "step": 1, "group_hash": "g"}
    return [
        {"name": f"op{i}", "size_bytes": round(mb * 1e6)} | shared for i, mb in enumerate(megabytes)
    ]


def piece(start_ms, end_ms, size, link_type="HCCS"):
    return span(start_ms, end_ms, size_bytes=size, transport="SDMA", link_type=link_type)


def op(start_ms, end_ms, **columns):
    defaults = {"name": "op0", "op_id": 0, "step": 1, "group_hash": "g", "retry": False}
    return span(start_ms, end_ms, **defaults | columns)


def stall(shortest_s, rdma_s):
    """Both ranks spend 6 s in one op; rank 1 has the longer RDMA transit."""
    member = op(0, 0, collective_id=1, transit_ns=round(shortest_s * SECOND))
    rdma = transfers(1, link_type="RDMA")[0]
    return {
        "collective_waits": [member | {"rank": rank} for rank in (0, 1)],
        "communication_ops": [op(0, 6000, rank=rank) for rank in (0, 1)],
        "communication_bandwidth": [
            rdma | {"rank": rank, "transit_ns": round(rdma_s * SECOND) - 1 + rank}
            for rank in (0, 1)
        ],
    }


def link(dst_rank, excess_ms=0):
    speeds = {"gb_per_s": 5.0, "median_gb_per_s": 20.0, "excess_ns": excess_ms * MS}
    return {"rank": 1, "dst_rank": dst_rank, "link_type": "HCCS", "slow": excess_ms > 0} | speeds


def queue(data_process="normal", tdt="normal"):
    counts = {"queue_batches": 2, "queue_empty": 2, "get_next_batches": 2, "get_next_empty": 1}
    return [counts | {"data_process": data_process, "tdt": tdt}]


def by_rank(column, *values, **columns):
    return [{"rank": rank, column: value} | columns for rank, value in enumerate(values)]


def computing(*milliseconds):
    return by_rank("computing_ns", *(ms * MS for ms in milliseconds), step_ns=100 * MS)


def op_times(op_type, *milliseconds):
    return by_rank("total_ns", *(ms * MS for ms in milliseconds), op_type=op_type)


# The device works from 0 to 20 ms, on two streams, and then idles to the end at 100 ms.
DEVICE = {"kernel_details": [kernel(0, 20), kernel(5, 15)], "_extents": extent()}
# For calls known only by their total: the device idles a quarter of the step.
SUMMARY = {
    "_extents": extent(),
    "step_breakdown": [
        {"step_ns": 100 * MS, "computing_ns": 70 * MS, "exposed_communication_ns": 5 * MS}
    ],
}
COMPILE = "aclopCompileAndExecute"
TYPED = {"op_statistics": [{"task_type": "AI_CORE"}]}
CORES = {"hardware": [{"cube_cores": 20, "vector_cores": 40, "mhz": 1000}], **TYPED}
SILENCE = {"kernel_details": [kernel()], "idle_gaps": [span(0, 300, cause="unexplained")]}
ONE_STAGE, TWO_STAGES = by_rank("stage", 0, 0), by_rank("stage", 0, 1)
# Two fetches in 200 ms. Only the second found nothing, and waited 60 ms.
FETCHES = [
    {"clock_ns": 0, "wait_ns": MS, "queue_size": 1},
    {"clock_ns": 140 * MS, "wait_ns": 60 * MS, "queue_size": 0},
]

CASES = {
    "affinity_api": [
        fires("npu_rms_norm (2)", framework_calls=aten("pow mean add rsqrt mul relu rsqrt mul")),
        fires(
            "npu_fusion_attention (1)", framework_calls=aten("matmul mul softmax dropout matmul")
        ),
        fires("NpuFusedAdamW (1)", framework_calls=[span(0, 1, name="Optimizer.step#AdamW.step")]),
        fires("npu_matmul_add", framework_calls=aten("matmul add")),
        fires(
            "npu_matmul_add",
            framework_calls=aten("matmul add"),
            _captures={"cann_version": "8.0.0"},
        ),
        passes(framework_calls=aten("matmul add"), _captures={"cann_version": "8.0.RC2"}),
        passes(framework_calls=aten("matmul relu add")),
        passes(framework_calls=[*aten("matmul add"), span(0, 2, name="aten::linear")]),
        passes(
            framework_calls=[
                *aten("matmul", thread_id=1),
                span(1, 2, name="aten::add", thread_id=2),
            ]
        ),
        passes(framework_calls=[span(0, 1, name="Optimizer.step#NpuFusedSGD.step")]),
    ],
    "ai_cpu": [
        fires(
            "Cast float64",
            10 * MS,
            **TYPED,  # 10 to 30 ms, of which other kernels hide 10
            kernel_details=[
                kernel(0, 20),
                kernel(10, 30, task_type="AI_CPU", input_data_types="DOUBLE"),
                kernel(22, 28, task_type="AI_CPU"),
            ],
        ),
        fires(
            "index_select",
            20 * US,
            **TYPED,
            kernel_details=[kernel(0, 0.02, task_type="AI_CPU", op_type="Index")],
        ),
        passes(**TYPED, kernel_details=[kernel(0, 0.019, task_type="AI_CPU"), kernel(1, 9)]),
        passes(**TYPED, kernel_details=[kernel(task_type="AI_CPU", kind="schedule")]),
        skips("Level1", kernel_details=[kernel(task_type=None)], op_statistics=[{}]),
    ],
    "attention_efficiency": [
        fires("head size 80", kernel_details=attention(4096, 16 * 80, aic_mte2_ratio=0.9)),
        fires("sequence 1000", kernel_details=attention(1000, 2048, "FlashAttentionScoreGrad")),
        fires("main pipe 50.0%", kernel_details=attention(4096, 2048, aic_fixpipe_ratio=0.9)),
        passes(kernel_details=attention(4096, 2048, aic_mte2_ratio=0.8)),
        passes(kernel_details=attention(4096, 2048, aiv_vec_ratio=0.75)),
        passes(
            kernel_details=attention(4096, 2048, "FlashAttentionScoreGrad", aic_fixpipe_ratio=0.75)
        ),
    ],
    "bandwidth_contention": [
        fires(
            "op0, moved 14.0 GB/s",
            **TYPED,
            communication_bandwidth=transfers(14),
            communication_ops=[op(5, 6)],
            kernel_details=[kernel(0, 10, op_type="MatMulV2"), kernel(1, 2, op_type="MatMulV2")],
        ),
        *(
            passes(
                **TYPED,
                communication_bandwidth=transfers(megabytes),
                communication_ops=[op(5, 6)],
                kernel_details=[kernel(0, matmul_end_ms, op_type="MatMulV2"), kernel(0, 10)],
            )
            for megabytes, matmul_end_ms in ((14.4, 10), (14, 5), (0.5, 10))
        ),
    ],
    "block_count": [
        fires("30 blocks on 20 cores", **CORES, kernel_details=[kernel(block_dim=30)]),
        fires(
            "20 blocks on 40 cores",
            **CORES,
            kernel_details=[kernel(block_dim=20, task_type="AI_VECTOR_CORE")],
        ),
        passes(**CORES, kernel_details=[kernel(block_dim=60)]),
        skips("profiler_level=Level1", hardware=[{}], kernel_details=[kernel(block_dim=30)]),
    ],
    "byte_alignment": [
        fires(  # Both overrun from 19 to 25 ms, and computing hides the first of those 6.
            "2 unaligned transfers",
            5 * MS,
            **DEVICE,
            communication_pieces=[
                piece(0, 1.024, 1024),
                piece(17.975, 25, 1025),
                piece(17.975, 25, 1025),
            ],
        ),
        fires("513 bytes", communication_pieces=[piece(0, 1, 513)]),
        passes(
            communication_pieces=[piece(0, 1, 1024), piece(0, 1, 500), piece(0, 1, 513, "LOCAL")]
        ),
    ],
    "cube_efficiency": [
        fires("no multiple of 256", kernel_details=matmul("8192,1000;1000,8192", mac=0.7)),
        passes(kernel_details=matmul("8192,1000;1000,8192", mac=0.9)),
        fires(  # 70% of the peak would take 0.5 ms, and starting 0.005
            "longest in Block_1/Linear_2, at net.py(7): forward) took 1.0 ms instead of 0.5 ms",
            495 * US,
            **ROOFLINE,
            kernel_details=matmul("8192,256;256,8192", mac=0.3, flops=35e9, **PLACE),
        ),
        passes(**ROOFLINE, kernel_details=matmul("8192,256;256,8192", mac=0.3, flops=60e9)),
        fires("multiplying 79.0%", kernel_details=matmul("8192,256;256,8192", mac=0.79, mte2=0.94)),
        passes(kernel_details=matmul("8192,256;256,8192", mac=0.8)),
        passes(kernel_details=matmul("8192,256;256,8192", mac=0.1, mte2=0.95)),
        passes(
            kernel_details=matmul(
                "16,9,16,16;32,9,16,16", mac=0.9, input_formats="FRACTAL_NZ;FRACTAL_NZ"
            )
        ),
        passes(kernel_details=matmul("8,100;100,8", mac=0.1, output_shapes="8,8")),
        skips(
            "aic_metrics=PipeUtilization", kernel_details=matmul("8192,1000;1000,8192", mac=None)
        ),
    ],
    "data_loader": [
        fires(  # The host was ahead until 20 ms; the nested call adds nothing.
            "took 40.0 ms",
            30 * MS,
            **DEVICE,
            framework_calls=[
                span(10, 50, name="enumerate(DataLoader)"),
                span(15, 45, name="dataloader.py"),
            ],
        ),
        fires("took 10.0 ms", 0, **DEVICE, framework_calls=[span(5, 15, name="DataLoader")]),
        fires(
            "took 60.0 ms", 10 * MS, **DEVICE, framework_calls=[span(90, 150, name="DataLoader")]
        ),
        fires(
            "took 40.0 ms",
            _extents=extent(kernels=0),
            framework_calls=[span(10, 50, name="DataLoader")],
        ),
        passes(
            **DEVICE,
            framework_calls=[span(30, 39.9, name="DataLoader"), span(40, 90, name="aten::add")],
        ),
        skips("ProfilerActivity.CPU", **DEVICE),
    ],
    "data_pipeline": [
        fires(
            "num_parallel_workers",
            60 * MS,
            data_queue_summary=queue("warning"),
            get_next_waits=FETCHES,
        ),
        fires(  # The one profiled step is half of what the fetches cover.
            "reach the device late",
            30 * MS,
            data_queue_summary=queue(tdt="warning"),
            get_next_waits=FETCHES,
            _extents=extent(),
        ),
        fires("empty for 2 of 2", data_queue_summary=queue("warning", None)),
        passes(data_queue_summary=queue(), get_next_waits=FETCHES),
        skips("data_process", data_queue_summary=queue(None, None), get_next_waits=FETCHES),
    ],
    "dynamic_shape": [
        fires("Of 1 kernel,", kernel_details=[kernel(op_state="dynamic"), kernel()]),
        passes(kernel_details=[kernel(op_state="dynamic"), kernel(op_state="static")]),
        skips("Level1", kernel_details=[kernel()]),
    ],
    "environment": [
        fires(
            "ASCEND_LAUNCH_BLOCKING=1",
            12 * MS,
            environment=variables(ASCEND_LAUNCH_BLOCKING="1"),
            step_breakdown=[{"free_ns": 5 * MS}, {"free_ns": 7 * MS}],
        ),
        *(
            fires(name, environment=variables(**{name: value}), step_breakdown=[{"free_ns": MS}])
            for name, value in (
                ("ASCEND_GLOBAL_LOG_LEVEL", "0"),
                ("HCCL_RDMA_TC", "132"),
                ("HCCL_RDMA_SL", "4"),
                ("HCCL_ALGO", "ring"),
                ("ACLNN_CACHE_LIMIT", "9999"),
                ("ACLNN_CACHE_LIMIT", None),
                ("HOST_CACHE_CAPACITY", "0"),
                ("PYTORCH_NPU_ALLOC_CONF", None),
            )
        ),
        passes(
            environment=variables(
                ASCEND_GLOBAL_LOG_LEVEL=None,
                HCCL_ALGO=None,
                ACLNN_CACHE_LIMIT="10000",
                HOST_CACHE_CAPACITY="1",
                ASCEND_LAUNCH_BLOCKING="0",
                PYTORCH_NPU_ALLOC_CONF="max_split_size_mb:512,expandable_segments:True",
            )
        ),
        skips(
            "mindspore",
            environment=variables(HCCL_ALGO="ring"),
            _captures={"framework": "mindspore"},
        ),
    ],
    "fusible_sequence": [
        # Three gaps inside each of six runs; ABC and BCD are not added to that.
        fires(
            "A > B > C > D ran 6 times",
            18 * MS,
            kernel_details=chain("ABCD|" * 6, 1),
            _extents=extent(),
        ),
        # 18 kernels in a row have 17 gaps, however many windows of three fit into them.
        fires(
            "A > A > A ran 6 times", 17 * MS, kernel_details=chain("A" * 18, 1), _extents=extent()
        ),
        fires("moving data", kernel_details=chain("ABC|" * 6, 0, **moving(81)), _extents=extent()),
        passes(kernel_details=chain("ABC|" * 6, 0, **moving(80)), _extents=extent()),
        passes(kernel_details=chain("ABC|" * 5, 1), _extents=extent()),
        passes(kernel_details=chain("ABC|" * 6, 1), _extents=extent(steps=2)),
        passes(kernel_details=chain("ABC|" * 6, 1), _extents=extent(step_ns=10 * SECOND)),
        passes(kernel_details=chain("AB|" * 9, 1), _extents=extent()),
    ],
    "garbage_collection": [
        fires(
            "took 31.0 ms",
            21 * MS,
            **DEVICE,
            garbage_collections=[span(10, 40), span(50, 51), span(60, 60.5)],
        ),
        passes(**DEVICE, garbage_collections=[span(60, 60.9)]),
        skips("gc_detect_threshold", **DEVICE),
    ],
    "kernel_comparison": [
        fires(
            "12.0 ms a step longer on rank 1 than on rank 0: Mul 30.0 ms against 20.0 ms; Add 12.0",
            op_statistics=op_times("Add", 10, 12) + op_times("Mul", 20, 30),
            stragglers=ONE_STAGE,
        ),
        passes(op_statistics=op_times("Add", 100, 105), stragglers=ONE_STAGE),
        skips("one stage", op_statistics=op_times("Add", 10, 20), stragglers=TWO_STAGES),
    ],
    "low_frequency": [
        fires(  # Half speed from 10 ms: the second half of the 20 ms of computing loses 5.
            "750 MHz instead of 1000",
            5 * MS,
            **CORES,
            **DEVICE,
            frequencies=[{"time_ns": 0, "mhz": 1000}, {"time_ns": 10 * MS, "mhz": 500}],
        ),
        fires("950 MHz", MS, **CORES, **DEVICE, frequencies=[{"time_ns": 0, "mhz": 950}]),
        passes(**CORES, **DEVICE, frequencies=[{"time_ns": 0, "mhz": 951}]),
        passes(
            **CORES,
            **DEVICE,
            frequencies=[{"time_ns": 0, "mhz": 1000}, {"time_ns": 20 * MS, "mhz": 500}],
        ),
    ],
    "memory_calls": [
        fires(
            "aclrtFree took 20.0 ms",
            10 * MS,
            **DEVICE,
            api_statistics=[api("aclrtFree", 1, 20)],
            host_calls=[span(10, 30, name="aclrtFree")],
        ),
        fires(
            "aclMallocMemInner",
            2500 * US,
            **SUMMARY,
            api_statistics=[api("aclMallocMemInner", 5, 10)],
        ),
        passes(**SUMMARY, api_statistics=[api("aclrtFree", 5, 9.9), api("launch", 5, 50)]),
    ],
    "memory_imbalance": [
        fires(
            "rank 1 is up to 5.0 GiB, against 4.0", rank=1, memory_peaks=peak(4) + peak(5, rank=1)
        ),
        passes(memory_peaks=peak(4) + peak(4.7, rank=1)),
        skips("profile_memory=True"),
    ],
    "memory_leak": [
        fires("Over 3 steps, it grows by 2.0 MiB", **levels(100, 102, 104)),
        fires("by 50.0 MiB", **levels(100, 100, 200, 200, 300, 299, 400)),
        passes(**levels(100, 200, 100, 200, 100, 200, 100, 200)),
        passes(**levels(100, 900, 900, 900)),
        passes(**levels(100, 102, 101, 104)),
        skips("three steps", **levels(100, 102)),
    ],
    "memory_pressure": [
        fires("95.0% of the device's 10.0 GiB", **ROOFLINE, memory_peaks=peak(9.5)),
        passes(**ROOFLINE, memory_peaks=peak(8.9)),
        passes(**ROOFLINE, memory_peaks=peak(11)),
    ],
    "roofline": [
        fires(  # half of the peak would take 0.2 ms
            "at 10.0 TFLOPS",
            795 * US,
            **ROOFLINE,
            kernel_details=[kernel(op_type="Conv2D", input_shapes="1", flops=10e9)],
        ),
        passes(**ROOFLINE, kernel_details=[kernel(input_shapes="1", flops=45e9)]),
        passes(
            **ROOFLINE, kernel_details=[kernel(input_shapes="1", flops=1, tensor_bytes=6 * 10**8)]
        ),
    ],
    "unfused_loss": [
        fires(
            "over 7000 x 50000 logits take 30.0 ms a step, or 30.0%",
            27 * MS,
            **ROOFLINE,
            _extents=extent(),
            kernel_details=over_logits("Sub Exp RealDiv"),
        ),
        *(
            passes(**ROOFLINE, _extents=extent(), kernel_details=kernels)
            for kernels in (
                over_logits("Sub Mul RealDiv"),
                over_logits("Sub Exp RealDiv", "DT_BF16"),
                over_logits("Sub Exp RealDiv", shape="50000,7000"),
            )
        ),
    ],
    "no_bound": [
        fires(
            "Op took 1.0 ms in 1",
            kernel_details=[kernel(aic_mac_ratio=0.9), kernel(aic_mac_ratio=0.8)],
        ),
        passes(kernel_details=[kernel(aic_mac_ratio=0.1, aiv_mte3_ratio=0.81), kernel()]),
        passes(kernel_details=[kernel(0, 0.02, aic_mac_ratio=0.1), kernel(aic_mac_ratio=0.0)]),
        skips("PipeUtilization", kernel_details=[kernel()]),
    ],
    "op_compilation": [
        fires(
            "20 calls",
            10 * MS,
            **DEVICE,
            api_statistics=[api(COMPILE, 20, 20)],
            host_calls=[span(10 + i, 11 + i, name=COMPILE) for i in range(20)],
        ),
        fires("longest 100.0 ms", 25 * MS, **SUMMARY, api_statistics=[api(COMPILE, 2, 180, 100)]),
        passes(**SUMMARY, api_statistics=[api(COMPILE, 19, 19)]),
        passes(_extents=extent(steps=2), api_statistics=[api(COMPILE, 38, 38)]),
    ],
    "overall_summary": [
        fires(
            "100.0 ms: 20.0% computing, 30.0% exposed communication, 50.0% idle",
            runs=[
                {"step_ns": 100 * MS, "computing_ns": 20 * MS, "exposed_communication_ns": 30 * MS}
            ],
        ),
        skips("prof.step()", runs=[{}]),
    ],
    "retransmission": [
        fires("Rank 1 spent 4,500.0 ms on RDMA", 4500 * MS, rank=1, **stall(5, 4.5)),
        passes(**stall(3.9, 4.5)),
        passes(**stall(5, 4)),
    ],
    "retry_or_relay": [
        fires(  # It should have ended at 15 ms; computing hides it until 20.
            "retried: 1; relayed: 0",
            20 * MS,
            **DEVICE,
            communication_ops=[op(0, 5), op(10, 40, retry=True)],
        ),
        fires("relayed: 1", communication_ops=[op(10, 40, relay=True)]),
        passes(communication_ops=[op(0, 5, relay=False)]),
        skips("export_type=Db", communication_ops=[op(0, 5, retry=None)]),
    ],
    "slow_link": [
        fires(
            "from rank 1 to rank 3 moves 5.0",
            9 * MS,
            rank=1,
            link_health=[link(0), link(2, 4), link(3, 9)],
        ),
        fires(
            "from rank 1 to rank 2",
            3 * MS,
            rank=1,
            link_health=[link(0), link(2, 4)],
            step_breakdown=[{"rank": 1, "exposed_communication_ns": 3 * MS}],
        ),
        passes(link_health=[link(0), link(2)]),
        skips("no two links", link_health=[link(0)]),
    ],
    "slow_rank": [
        fires(
            "from 50.0 ms a step (rank 0) to 56.0 ms (rank 1)",
            step_breakdown=computing(50, 56),
            stragglers=ONE_STAGE,
        ),
        passes(step_breakdown=computing(50, 55), stragglers=ONE_STAGE),
        passes(
            step_breakdown=computing(50, 80), stragglers=by_rank("cause", None, "compute", stage=0)
        ),
        skips("one stage", step_breakdown=computing(50, 80), stragglers=TWO_STAGES),
    ],
    "small_packets": [
        fires(
            "1 of 4 SDMA ops move under 16 MB", communication_bandwidth=transfers(15.9, 16, 16, 16)
        ),
        fires(
            "1 of 2 RDMA ops move under 1 MB",
            communication_bandwidth=transfers(0.9, 1, link_type="RDMA"),
        ),
        passes(communication_bandwidth=transfers(1, 16, 16, 16, 16)),
    ],
    "stream_synchronization": [
        # The device idles from 21 ms to the next launch at 31, but three waits free only 9 ms.
        fires("3 of 4 launches", 9 * MS, **DEVICE, host_calls=launches_and_waits(3)),
        fires(
            "3 of 4 launches",
            2 * MS,
            host_calls=launches_and_waits(3),
            kernel_details=[kernel(0, 29)],
            _extents=extent(),
        ),
        passes(**DEVICE, host_calls=launches_and_waits(2)),
        passes(
            **DEVICE,
            host_calls=[*launches_and_waits(1), *[span(5, 6, name="aclrtSynchronizeStream")] * 3],
        ),
    ],
    "suspected_garbage_collection": [
        fires("idled 300.0 ms", 300 * MS, **SILENCE, host_calls=[span(10, 12.9, level="acl")]),
        passes(**SILENCE, host_calls=[span(10, 13, level="acl")]),
        passes(**SILENCE, host_calls=[span(i, i + 0.001, level="acl") for i in range(30)]),
        passes(
            kernel_details=[kernel()],
            host_calls=[span(0, 1)],
            idle_gaps=[span(0, 200, cause="unexplained"), span(300, 900, cause="data_loader")],
        ),
        skips(
            "records its collections",
            **SILENCE,
            host_calls=[span(0, 1)],
            garbage_collections=[span(0, 1)],
        ),
    ],
    "sync_batch_norm": [
        fires(
            "20 times",
            10 * MS,
            **DEVICE,
            framework_calls=[span(10 + i, 11 + i, name="SyncBatchNorm") for i in range(20)],
        ),
        passes(**DEVICE, framework_calls=[span(i, i + 1, name="SyncBatchNorm") for i in range(19)]),
    ],
    "uneven_fops": [
        fires("Rank 1 does 50.0% more", rank=1, fops_totals=by_rank("fops", 100, 300)),
        passes(fops_totals=by_rank("fops", 90, 110)),
        skips("one stage", fops_totals=by_rank("fops", 100, 300), stragglers=TWO_STAGES),
    ],
    "vector_efficiency": [
        fires(
            "Add took 1.0 ms (computing 20.0%",
            kernel_details=[vector(0.2, 0.4, 0.29), kernel(0, 99)],
        ),
        fires(
            "Add took 1,000.0 ms", kernel_details=[vector(0.1, 0.1, 0.1, 1000), kernel(0, 500_000)]
        ),
        passes(kernel_details=[vector(0.2, 0.4, 0.29), kernel(0, 100)]),
        passes(kernel_details=[vector(0.2, 0.4, 0.3)]),
        passes(kernel_details=[vector(0.0, 0.7, 0.0)]),
    ],
}


def as_batch(cases, unit):
    """Make each case a capture of its own, or a run of two."""
    tables = defaultdict(list)
    for run, case in enumerate(cases):
        given = dict(case.tables)
        facts = {"status": "loaded", "steps": 1} | given.pop("_captures", {})
        if "_extents" in given:  # the step that gives the capture that extent
            given["steps"] = [span(0, 0) | {"duration_ns": given["_extents"][0]["end_ns"]}]
        if unit == "capture":
            given["_captures"] = [facts]
        else:
            given["captures"] = [facts | {"rank": rank} for rank in (0, 1)]
        for table, rows in given.items():
            for row in rows:
                tables[table].append({"run": run, "capture": f"{run}/{row.get('rank', 0)}"} | row)
    return tables


@pytest.mark.parametrize("name", CASES)
def test_rule_judges_and_prices_each_case(rule_results, name):
    unit = RULES[name].scope.column
    results = rule_results(unit, **as_batch(CASES[name], unit))
    assert [row["reason"] for row in results if row["broken"]] == []

    for run, case in enumerate(CASES[name]):
        own = f"{run}/0" if unit == "capture" else run
        (row,) = [row for row in results if row["rule"] == name and row[unit] == own]
        found = (row["outcome"], row.get("cost_ns"), row.get("rank"))
        assert found == (case.outcome, case.cost_ns, case.rank), f"case {run}: {row}"
        assert case.says in f"{row.get('reason')} {row.get('advice')}", f"case {run}"
        assert bool(row.get("advice")) == (case.outcome == "fired")


@pytest.mark.parametrize("name", sorted(RULES.keys() - set(REPLAY_RULES)))
def test_every_rule_has_a_case_that_fires_and_one_that_does_not(name):
    always_fires = name == "overall_summary"
    outcomes = {case.outcome for case in CASES[name]}
    assert outcomes >= {"fired", "skipped" if always_fires else "passed"}


def test_whatever_a_rule_lacks_is_named_by_its_profiler_option():
    needs = {need for rule in RULES.values() for need in rule.needs}
    assert [need for need in needs if f"data in {need}" in how_to_record([need])] == []
