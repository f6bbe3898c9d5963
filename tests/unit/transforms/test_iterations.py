"""Cutting a server's kernels into steps, timing them, and telling their phase."""

import numpy as np
import pytest

from rankhouse.transforms.iterations.cuts import cuts_by_kernels
from rankhouse.transforms.iterations.timing import timed_steps

MS = 1_000_000
ATTENTION = 10
FLAGS = ("is_serving", "prefills", "decodes", "is_optimizer", "is_product")
PASS = [1, 2, *[3, 4, ATTENTION, 4, 3, 4] * 6, 5, 6]  # 40 kernels


def work_of(steps):
    """Each step is its phase, the gap before it in ms, and its kernels, of 0.1 ms each."""
    rows, now = [], 0
    for phase, gap_ms, names in steps:
        now += gap_ms * MS
        for name in names:
            attends = name == ATTENTION
            flags = attends, attends and phase == "prefill", attends and phase == "decode", 0, 0
            rows.append((name, now, now + MS // 10, *flags))
            now += MS // 10
    numbers = [(name, np.int64) for name in ("name", "start_ns", "end_ns")]
    return np.array(rows, numbers + [(name, bool) for name in FLAGS])


def test_kernels_that_only_some_requests_need_lose_no_step():
    sampled = ("decode", 1, [*PASS, *range(20, 26)])
    work = work_of([("prefill", 0, [30, 31, 32, *PASS]), *[("decode", 1, PASS)] * 4, sampled])
    assert np.diff(cuts_by_kernels(work)).tolist() == [43, 40, 40, 40, 40, 46]


@pytest.mark.parametrize(
    ("gaps_ms", "preparing_ms"),
    [
        ([("decode", 60)] * 3, [60, 60, 60]),  # a slow host, before every token
        ([("prefill", 30)] * 3, [0, 0, 0]),  # prompts that come now and then
        ([("decode", 1), ("prefill", 20), ("decode", 1), ("decode", 20)], [1, 0, 1, 20]),
    ],
)
def test_a_server_pauses_before_a_prompt_and_not_within_a_request(gaps_ms, preparing_ms):
    work = work_of([(phase, gap, PASS) for phase, gap in [("prefill", 0), *gaps_ms]])
    steps = timed_steps(work, np.arange(0, len(work) + 1, len(PASS)), None, is_serving=True)
    assert (steps["preparing_ns"][1:] / MS).tolist() == preparing_ms


@pytest.mark.parametrize(
    ("usual", "other", "prefills"),
    [
        ((1, 1), (6, 1), True),  # a short prompt
        ((64, 64), (114, 65), True),  # a chunk of one, among decodes
        ((16, 16), (16, 11), False),  # padded for a graph
        ((24, 8), (9, 3), False),  # speculative
    ],
)
def test_tokens_and_requests_tell_the_phase(session_with, usual, other, prefills):
    kernels = [
        {
            "kind": "compute",
            "op_type": "FusedInferAttentionScore",
            "input_shapes": f"{tokens},32,128;900,128,1024;900,128,1024;{requests},32",
            "input_data_types": "DT_BF16;DT_BF16;DT_BF16;INT32",
        }
        for tokens, requests in (usual, usual, other)
    ]
    session = session_with(_kernels=kernels)
    session.need(["_attention_phases"])
    found = session.records("SELECT tokens, prefills FROM _attention_phases")
    expected = [(usual[0], False), (other[0], prefills)]
    assert sorted(tuple(row.values()) for row in found) == sorted(expected)
