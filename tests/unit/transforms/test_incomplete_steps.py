"""Steps that only a kernel CSV describes. Each letter is a kernel of 1 us, and `.` a lost one."""

import pytest

WHOLE = "EE" + "abc" * 10 + "xyz"
OPTIMIZER = "o" * 6


def kernels_of(steps):
    rows = [(step, letter) for step, letters in enumerate(steps) for letter in letters]
    return [
        {"kernel_id": n, "step": step, "name": letter, "kind": "compute", "duration_ns": 1000}
        | {"start_ns": 1000 * n, "end_ns": 1000 * n + 1000}
        for n, (step, letter) in enumerate(rows)
        if letter != "."
    ]


@pytest.mark.parametrize(
    ("steps", "incomplete"),
    [
        ([WHOLE, WHOLE, WHOLE[:20]], [(2, False)]),
        ([WHOLE, WHOLE[:10]], [(1, False)]),
        ([WHOLE[15:], WHOLE, WHOLE], [(0, True)]),
        ([WHOLE, WHOLE + WHOLE, WHOLE, WHOLE[:8]], [(3, False)]),
        ([WHOLE, "EE" + "." * 30 + "xyz", WHOLE], [(1, True)]),
        ([WHOLE + OPTIMIZER, WHOLE], []),
        ([WHOLE, WHOLE + OPTIMIZER, WHOLE], []),
        ([WHOLE, WHOLE, "EEabcxyz"], []),  # a smaller last batch
        (["EEabcxyz", WHOLE, WHOLE], []),
        ([WHOLE, WHOLE[:10], WHOLE], []),  # an evaluation, with only the forward pass
    ],
)
def test_only_a_step_that_lacks_a_part_is_incomplete(run_transform, steps, incomplete):
    found = run_transform("_incomplete_steps", "step, is_loss", kernel_details=kernels_of(steps))
    assert found == incomplete


def test_a_step_with_few_kernels_is_whole_if_its_mark_and_its_launches_say_so(run_transform):
    kernels = kernels_of([WHOLE, WHOLE, WHOLE[:20]])
    kernels = [kernel | {"connection_id": kernel["kernel_id"]} for kernel in kernels]
    length = 1000 * len(WHOLE)
    assert not run_transform(
        "_incomplete_steps",
        "step",
        kernel_details=kernels,
        _step_marks=[{"step": n, "start_ns": n * length, "duration_ns": length} for n in range(3)],
        host_calls=[kernel | {"level": "node", "name": "launch"} for kernel in kernels],
    )
