"""The gate's error rates, by seeded simulation, and how it follows a job's history."""

import math
from random import Random

import pytest

from rankhouse.transforms.gating.judge import Judge, Measured

STEP, MEMORY, OP = ("step", "step"), ("memory", "memory"), ("op_type", "op 3")
OP_TYPES = [("op_type", f"op {number}") for number in range(8)]
TRAINING = [STEP, MEMORY, *OP_TYPES]
SERVING = [*(("phase", phase) for phase in ("decode", "mixed", "prefill")), MEMORY, *OP_TYPES]
TRIALS = 600


def noisy(random, keys, noise=0.02):
    return {key: Measured(1e9 * math.exp(random.gauss(0, noise))) for key in keys}


def after_20_runs(random, keys, noise=0.02):
    judge = Judge()
    for run in range(20):
        judge.judge(run, noisy(random, keys, noise))
    return judge


@pytest.mark.parametrize("keys", [TRAINING, SERVING], ids=["training", "serving"])
def test_false_alarms_are_under_2_percent_over_all_that_is_watched(keys):
    random, verdicts = Random(0), []
    for _ in range(TRIALS // 4):
        judge = after_20_runs(random, keys)
        verdicts += [judge.judge(20 + run, noisy(random, keys)).verdict for run in range(20)]
    assert verdicts.count("passed") > 0.98 * len(verdicts)


@pytest.mark.parametrize(
    ("keys", "slowed"), [(TRAINING, STEP), (TRAINING, OP), (SERVING, SERVING[0])]
)
def test_90_percent_of_slowdowns_of_10_percent_are_caught(keys, slowed):
    random, caught = Random(1), 0
    for _ in range(TRIALS):
        judge, measured = after_20_runs(random, keys), noisy(random, keys)
        measured[slowed] = Measured(1.1 * measured[slowed].value)
        caught += judge.judge(20, measured).verdict == "regression"
    assert caught >= 0.9 * TRIALS


def verdicts_on(*levels):
    judge = Judge()
    found = [judge.judge(run, {STEP: Measured(level)}) for run, level in enumerate(levels, start=1)]
    return [(each.verdict, each.began_run) for each in found]


def test_a_regression_keeps_its_beginning_until_it_is_fixed_or_ten_runs_old():
    found = verdicts_on(*[100] * 5, 120, 120, 100, *[120] * 11)
    assert found[:5] == [("cannot_judge", None)] * 5
    assert found[5:8] == [("regression", 6), ("regression", 6), ("passed", None)]
    assert found[8:] == [("regression", 9)] * 10 + [("passed", None)]


def test_several_levels_in_a_row_are_not_taken_for_noise():
    assert verdicts_on(*[100] * 5, *[110] * 5, *[150] * 5, 220)[9:] == [
        ("regression", 6),
        *[("regression", 11)] * 5,
        ("regression", 16),
    ]
    assert verdicts_on(*[100] * 5, 90, 90, 80, 70, 70, 80)[-1] == ("regression", 11)


def test_a_gain_that_lasts_five_runs_may_not_be_lost_again():
    assert verdicts_on(*[100] * 20, *[80] * 5, 100)[-2:] == [("passed", None), ("regression", 26)]


def test_a_run_that_lacks_what_the_others_had_does_not_pass():
    judge = after_20_runs(Random(2), TRAINING, noise=0)
    found = [judge.judge(run, {STEP: Measured(1e9)}) for run in range(20, 31)]
    assert [each.verdict for each in found] == ["cannot_judge"] * 10 + ["passed"]
    assert "no kernels and no memory" in found[9].reason


def test_an_op_type_that_was_too_small_to_watch_has_a_history():
    judge = Judge()
    for run in range(5):
        judge.judge(run, {STEP: Measured(100), OP: Measured(1, 0.01)})
    assert judge.judge(5, {STEP: Measured(102), OP: Measured(3, 0.03)}).verdict == "regression"
