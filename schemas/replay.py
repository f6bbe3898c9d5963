"""What the replay of a run's steps shows."""

from functools import partial

from rankhouse.schemas import columns as c
from rankhouse.schemas.model import RANK, Column, Grain, Stage, Table, flag, integer, text

_of_run = partial(Table, Stage.JOB, Grain.RUN)
_STEP = integer("step", "The step, as most ranks number it; -1 if the captures mark none.")
_FIX = text("fix", "The name of a rule, or `straggler N` for one group of stragglers.")

REPLAYS = _of_run(
    "replays",
    "One row per complete step of a run: how well the model of who waits for whom reproduces it. "
    "Findings are priced on all the trusted steps.",
    ("step",),
    _STEP,
    integer("observed_ns", "From when all ranks had finished the step before until all finish it."),
    integer("replayed_ns", "Its length in the unchanged replay; NULL if it has none."),
    flag("trusted", "The replay is within 2% of the step, and nothing else speaks against it."),
    text("reason", "Why it is not trusted."),
    integer("ranks", "Ranks whose kernels are in the replay."),
    integer("start_ns", "Its start, on the clock of the run's first rank."),
)

STEP_SHIFTS = _of_run(
    "step_shifts",
    "One row per rank that numbers its steps differently from most, as when it began late.",
    ("rank",),
    RANK,
    integer("shift", "Add it to the rank's own step to get that of `replays` and the findings."),
)

CRITICAL_PATH = _of_run(
    "critical_path",
    "One row per piece of a step's longest chain of work, across the ranks. Only these pieces set "
    "the step's length, and they add up to its replayed_ns.",
    ("step", "seq"),
    _STEP,
    integer("seq", "Position in the step, from 0."),
    integer("rank", "Where it ran. In a wait for a rank without kernels, that rank, if known."),
    text("kind", "`computing`, `communication` (also inside a kernel) or `idle`."),
    text("name", "The kernel's name or the op's type; NULL if idle."),
    integer("duration_ns", "Its length. An op counts with its transit only."),
    integer("start_ns", "Its start in the replay, on the clock of the run's first rank."),
)

VERDICTS = _of_run(
    "verdicts",
    "One row per run: how far its mean step is accounted for. The times are along the critical "
    "paths of the trusted steps, and NULL if too few are trusted.",
    (),
    integer("trusted_steps", "Steps whose replay is trusted."),
    integer("replayed_ns", "Their mean length: the sum of the next three columns."),
    integer("computing_ns", "Kernels."),
    integer("communication_ns", "Transit, and waits for ranks that have no kernels."),
    integer("idle_ns", "Time in which the device waited for its host."),
    integer("unexplained_ns", "The communication and idle time that no finding would remove."),
    Column("blind_spots", "VARCHAR[]", "What the captures cannot show, each as a sentence."),
    flag(
        "all_clear",
        "No finding is high or medium, the ranks of a stage are alike, under 10% is unexplained, "
        "and there is no blind spot.",
    ),
)

SUSPECTS = _of_run(
    "_suspects",
    "One row per step in which a rank took longer than its peers, by its own fault.",
    ("fix", "rank", "step"),
    *(_FIX, RANK, c.STEP),
    integer("timeline", "Its row of _rank_steps."),
    text("cause", "`compute`, `host` or `unexplained`."),
    text("pattern", "`steady`, `some_steps` or `rotating`."),
    integer("excess_ns", "How much longer it took."),
)

SAVINGS = _of_run(
    "_savings",
    "One row per fix that was replayed, worthwhile or not. Times are for the mean trusted step.",
    ("fix",),
    _FIX,
    flag("is_imbalance", "It makes ranks wait for each other, so it can hide another fix."),
    integer("saving_ns", "What it gives back alone."),
    integer("later_ns", "What it gives back once all other imbalances are fixed."),
    integer("together_ns", "What it and those give back together."),
    integer("explained_ns", "The idle time and communication on the critical path that it cuts."),
)
