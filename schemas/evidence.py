"""What lies behind the findings."""

from functools import partial

from rankhouse.schemas.model import Column, Grain, Stage, Table, integer, text

_of_run = partial(Table, Stage.JOB, Grain.RUN)
_RULE = text("rule", "The finding's rule.")
_FINDING_RANK = integer("rank", "The finding's `rank`, which tells one straggler from another.")
_FIX = text("fix", "Its row of _savings.")

FINDING_EVIDENCE = _of_run(
    "finding_evidence",
    "One row per kernel, op, gap or step among the worst behind a finding: up to 10 for a rule, or "
    "for each straggler. A rule that points at no particular rows gets the longest steps.",
    ("rule", "place"),
    _RULE,
    integer("place", "Position among the rule's rows, from 1 for the worst."),
    integer("rank", "Where it ran."),
    integer("step", "Its step, as most ranks number it; NULL if it is in none."),
    text("name", "Its name. A gap has that of the event which covers it, or else its cause."),
    integer("start_ns", "Its start, on its own rank's clock."),
    integer("duration_ns", "Its length; NULL for a block of memory."),
    integer("excess_ns", "The part of it that the finding blames; NULL if that is unknown."),
    text("source", "The table that has the whole row."),
)

FINDING_STEPS = _of_run(
    "finding_steps",
    "One row per trusted step and finding that the replay priced. The mean is the finding's cost.",
    ("rule", "rank", "step"),
    *(_RULE, _FINDING_RANK),
    integer("step", "As in `replays`."),
    integer("cost_ns", "What fixing it alone gives back in this step."),
)

BEST_FIXES = _of_run(
    "best_fixes",
    "One row for each of the up to three findings whose fixes give most back together.",
    ("place",),
    integer("place", "Position, from 1 for the one that gives most back alone."),
    *(_RULE, _FINDING_RANK),
    text("title", "The finding's title."),
    integer("cost_ns", "What it gives back alone in a mean step."),
    integer("together_ns", "What it and those before it give back, when replayed together."),
    text("priced_by", "As in `findings`."),
)

STEP_SAVINGS = _of_run(
    "_step_savings",
    "One row per trusted step and fix that was replayed.",
    ("fix", "step"),
    _FIX,
    integer("step", "As in `replays`."),
    integer("saving_ns", "What it gives back alone."),
)

JOINT_SAVINGS = _of_run(
    "_joint_savings",
    "One row per set of up to three of the most promising fixes.",
    ("fixes",),
    Column("fixes", "VARCHAR[]", "Their names, sorted."),
    integer("saving_ns", "What they give back together in the mean trusted step."),
)
