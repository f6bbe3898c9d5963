"""An inference server, profiled as vLLM-Ascend does: text at level 1, with no step marks."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

from .csv_file import timestamp, write_csv
from .hardware import MEMORY_BYTES_PER_NS, PEAK_FLOPS_PER_NS
from .recording import microseconds
from .workload import Tensor, describe

_HIDDEN, _HEADS, _HEAD_SIZE, _FEED_FORWARD, _VOCABULARY = 2048, 16, 128, 5632, 32_000
_CACHE = Tensor((512, 128, _HEADS, _HEAD_SIZE))
_BLOCKS_PER_REQUEST = 32
_GAP_NS, _SCHEDULING_NS = 3_000, 800_000
_COLUMNS = (
    "Device_id,Task ID,Stream ID,Name,Type,Accelerator Core,Start Time(us),Duration(us),"
    "Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,Output Formats"
)


@dataclass(frozen=True, kw_only=True)
class Server:
    """Requests come in bursts, with a pause after each. A second request joins each midway."""

    bursts: int = 3
    decodes: int = 8  # iterations after each prompt
    prompt_tokens: int = 1024
    layers: int = 6
    pause_ns: int = 2 * 10**9
    slowdown: float = 1  # of every kernel
    seed: int = 0
    start_ns: int = 1_767_225_600_000_123_457


class Iteration(NamedTuple):
    phase: str
    start_ns: int  # of its first kernel
    end_ns: int


class _Kernel(NamedTuple):
    op_type: str
    inputs: tuple[Tensor, ...]
    output: Tensor
    flops: int = 0
    unread_bytes: int = 0  # of its inputs


def write_server(job: Path | str, server: Server) -> list[Iteration]:
    """Write the capture, and return the iterations that it holds."""
    random, now_ns = Random(server.seed), server.start_ns
    rows: list[Sequence[object]] = []
    iterations = []
    for _ in range(server.bursts):
        for phase, prompt, decoding in _burst(server):
            start_ns = now_ns
            for kernel in _pass(server.layers, prompt, decoding):
                duration_ns = round(
                    _healthy_ns(kernel) * server.slowdown * random.uniform(0.98, 1.02)
                )
                core = "AI_CORE" if kernel.flops else "AI_VECTOR_CORE"
                times = timestamp(now_ns), microseconds(duration_ns)
                tensors = *describe(kernel.inputs), *describe((kernel.output,))
                rows.append(
                    (0, len(rows), 2, kernel.op_type, kernel.op_type, core, *times, *tensors)
                )
                now_ns += duration_ns + _GAP_NS
            iterations.append(Iteration(phase, start_ns, now_ns - _GAP_NS))
            now_ns += round(_SCHEDULING_NS * random.uniform(0.9, 1.1))
        now_ns += server.pause_ns

    capture = Path(job) / f"server_{server.start_ns // 10**9}_20260101000000000_ascend_pt"
    (capture / "ASCEND_PROFILER_OUTPUT").mkdir(parents=True)
    info = {"config": {"experimental_config": {"_profiler_level": "Level1"}}, "rank_id": 0}
    (capture / "profiler_info_0.json").write_text(json.dumps(info), encoding="utf-8")
    write_csv(capture / "ASCEND_PROFILER_OUTPUT/kernel_details.csv", _COLUMNS, rows)
    return iterations


def _burst(server: Server) -> list[tuple[str, int, int]]:
    """Return each iteration's phase, its tokens of prompts, and its requests that decode."""
    return [
        ("prefill", server.prompt_tokens, 0),
        *[("decode", 0, 1)] * server.decodes,
        ("mixed", server.prompt_tokens, 1),
        *[("decode", 0, 2)] * server.decodes,
    ]


def _pass(layers: int, prompt: int, decoding: int) -> Iterator[_Kernel]:
    tokens, requests = prompt + decoding, decoding + bool(prompt)
    hidden, gain = Tensor((tokens, _HIDDEN)), Tensor((_HIDDEN,))
    table = Tensor((_VOCABULARY, _HIDDEN))
    yield _Kernel("GatherV2", (table, Tensor((tokens,), "INT64")), hidden, unread_bytes=table.size)
    for _ in range(layers):
        yield _Kernel("AddRmsNorm", (hidden, hidden, gain), hidden)
        yield _product(tokens, _HIDDEN, 3 * _HIDDEN)
        yield _Kernel("RopeKernel", (hidden, hidden), hidden)
        yield _Kernel("ReshapeAndCache", (hidden, hidden), hidden)
        if prompt:
            query = Tensor((prompt, _HEADS, _HEAD_SIZE))
            flops = 2 * prompt * query.elements
            yield _Kernel("FusedInferAttentionScore", (query, query, query), query, flops)
        if decoding:
            query = Tensor((decoding, _HEADS, _HEAD_SIZE))
            blocks = Tensor((decoding, _BLOCKS_PER_REQUEST), "INT32")
            unread = 2 * _CACHE.size - decoding * 8 * 2**20
            yield _Kernel("PagedAttention", (query, _CACHE, _CACHE, blocks), query, 1, unread)
        yield _product(tokens, _HIDDEN, _HIDDEN)
        yield _Kernel("AddRmsNorm", (hidden, hidden, gain), hidden)
        yield _product(tokens, _HIDDEN, 2 * _FEED_FORWARD)
        gates, gated = Tensor((tokens, 2 * _FEED_FORWARD)), Tensor((tokens, _FEED_FORWARD))
        yield _Kernel("SwiGlu", (gates,), gated)
        yield _product(tokens, _FEED_FORWARD, _HIDDEN)
    last, logits = Tensor((requests, _HIDDEN)), Tensor((requests, _VOCABULARY), "FLOAT")
    yield _Kernel("Index", (hidden, Tensor((requests,), "INT64")), last)
    yield _product(requests, _HIDDEN, _VOCABULARY)
    yield _Kernel("Cast", (Tensor(logits.shape),), logits)
    yield _Kernel("ArgMaxV2", (logits,), Tensor((requests,), "INT64"))


def _product(rows: int, inner: int, columns: int) -> _Kernel:
    factors = Tensor((rows, inner)), Tensor((columns, inner))
    return _Kernel("MatMulV2", factors, Tensor((rows, columns)), 2 * rows * inner * columns)


def _healthy_ns(kernel: _Kernel) -> float:
    moved = sum(tensor.size for tensor in (*kernel.inputs, kernel.output)) - kernel.unread_bytes
    return 3000 + max(moved / MEMORY_BYTES_PER_NS, kernel.flops / (0.65 * PEAK_FLOPS_PER_NS))
