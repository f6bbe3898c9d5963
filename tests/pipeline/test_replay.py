"""The replay and its verdict, on timelines whose every time can be worked out by hand."""

import json
import shutil
from contextlib import closing

import pytest
from support import cli, load, query, rows
from support.replay import REPLAY_RULES
from support.timelines import MS, Idle, Kernel, Op, length_ms, write_run

import rankhouse
from rankhouse.report.facts import read_facts
from rankhouse.report.verdict import verdict
from rankhouse.synthetic.timeline import Group

ALL = (0, 1, 2, 3)
DP, PP = Group("data", "dp", ALL), Group("stages", "pp", ALL)
EXPERTS = Group("experts", "ep", ALL)
STEPS = 4


def job(step_of, steps=STEPS):
    return [[step_of(rank, step) for step in range(steps)] for rank in ALL]


def data_parallel(slow=lambda rank, step: 1, late=lambda rank, step: 0, reduce_ms=1, steps=STEPS):
    """A healthy step computes for 50 and 49 ms, and reduces for 1."""

    def step_of(rank, step):
        first, second = (Kernel(ms * slow(rank, step)) for ms in (50, 49))
        return [first, Idle(late(rank, step)), second, Op(DP, reduce_ms)]

    return job(step_of, steps)


def on(ranks, value, usual):
    return lambda rank, step: value if rank in ranks else usual


def experts(load):
    """In each of two layers, the experts take 20 ms at an even load."""

    def layer(rank, number):
        grouped = Kernel(20 * load(rank, number), "GroupedMatmul")
        return [Kernel(28), Op(EXPERTS, 1, "alltoallv"), grouped, Op(EXPERTS, 1, "alltoallv")]

    return job(lambda rank, step: layer(rank, 0) + layer(rank, 1))


def ring(heavy_ms):
    """As in an interleaved pipeline, each op exchanges with both neighbours."""

    def step_of(rank, step):
        exchange = Op(PP, 0.5, "batchSendRecv", ((rank - 1) % 4, (rank + 1) % 4))
        passes = [Kernel(heavy_ms if rank == 2 else 10 + 2 * rank), exchange]
        return [*passes * 6, Op(Group("all", "default_group", ALL), 0.1)]

    return job(step_of)


RUNS = {
    "healthy": data_parallel(),
    "steady": data_parallel(slow=on({2}, 1.5, 1)),
    "hidden": data_parallel(slow=on({1}, 1.2, 1), late=on({3}, 50, 0)),
    "all but one": data_parallel(slow=on({1, 2, 3}, 1.2, 1)),
    "both on one": data_parallel(slow=on({2}, 1.1, 1), late=on({2}, 40, 0)),
    "one bad step": data_parallel(slow=lambda rank, step: 2 if (rank, step) == (1, 2) else 1),
    "bad for all": data_parallel(slow=lambda rank, step: 3 if step == 2 else 1),
    "rotating work": data_parallel(slow=lambda rank, step: 2 if rank == step else 1),
    "rotating pause": data_parallel(late=lambda rank, step: 40 * (rank == step)),
    "varying delay": data_parallel(late=lambda rank, step: (20, 90, 30, 60)[step] * (rank >= 2)),
    "late start": job(lambda rank, step: [Idle(40 * (rank >= 2)), Kernel(99), Op(DP)]),
    "host bound": data_parallel(late=on(ALL, 30, 0)),
    "exposed": data_parallel(reduce_ms=25),
    "one step": data_parallel(steps=1),
    "hot experts": experts(lambda rank, layer: 1.6 if rank == 1 else 0.8),
    "moving experts": experts(lambda rank, layer: 1.5 if (rank + layer) % 2 else 0.5),
    "even experts": experts(lambda rank, layer: 1),
    "ring": ring(30),
    "quick ring": job(lambda rank, step: [Kernel(50), Op(PP, 0.1, "batchSendRecv")] * 2),
    "drifting": data_parallel(slow=on({2}, 1.5, 1)),
    "missing": data_parallel(slow=on({2}, 1.5, 1)),
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    root = tmp_path_factory.mktemp("replay")
    for hour, (name, programs) in enumerate(RUNS.items()):
        if name == "drifting":
            write_run(root / "job", hour, programs, lambda rank, ms: ms * (1 + 0.05 * (rank == 3)))
        else:
            folders = write_run(root / "job", hour, programs)
    shutil.rmtree(folders[2])
    assert load(root / "job", root / "warehouse").ok
    return root / "warehouse"


def run_of(name):
    return list(RUNS).index(name) + 1


def priced(warehouse, name):
    """Give the rule, ranks and cost in ms of each finding that has a cost."""
    sql = "SELECT rule, ranks, round(cost_ns / 1e6, 1) FROM findings WHERE run = ? AND cost_ns >= 0"
    return sorted(rows(warehouse, sql, run_of(name)), key=lambda finding: -finding[2])


def sentences(warehouse, name):
    with closing(rankhouse.connect(warehouse)) as db:
        return " ".join(verdict(read_facts(db, "job", run_of(name))))


def saving_ms(warehouse, name, **change):
    return rankhouse.whatif(f"job@{run_of(name)}", warehouse, **change).saving_ns / MS


@pytest.mark.parametrize(
    ("name", "findings"),
    [
        ("healthy", []),
        ("even experts", []),
        ("steady", [("straggler", [2], 49.5)]),
        ("hidden", [("straggler", [3], 30.2), ("straggler", [1], 0)]),
        ("all but one", [("straggler", [1, 2, 3], 19.8)]),
        ("both on one", [("straggler", [2], 40), ("straggler", [2], 9.9)]),
        ("one bad step", [("straggler", [1], 24.8)]),
        ("bad for all", [("slow_steps", [], 49.5)]),
        ("rotating work", [("uneven_work", [], 74.3)]),  # 198 against the mean's 123.75
        ("rotating pause", [("straggler", [], 40)]),
        ("varying delay", [("straggler", [2, 3], 50)]),
        ("late start", [("straggler", [2, 3], 40)]),
        ("host bound", [("host_bound", [], 30)]),
        ("exposed", [("exposed_communication", [], 25)]),
        ("hot experts", [("expert_imbalance", [1], 24)]),
        ("moving experts", [("expert_imbalance", [], 20)]),
    ],
)
def test_the_cause_is_named_and_priced_and_nothing_else_is(found, name, findings):
    if "experts" in name:  # four exchanges of 1 ms overlap nothing
        findings = [*findings, ("exposed_communication", [], 4)]
    assert priced(found, name) == findings


def test_a_hidden_fix_says_what_hides_it(found):
    sql = "FROM findings WHERE run = ? AND rule = 'straggler' ORDER BY rank"
    hidden, first = query(found, sql, run_of("hidden"))
    assert (
        "nothing until you also fix rank 3. Together they give back 50.0 ms" in hidden["evidence"]
    )
    assert (hidden["priority"], first["priority"], first["priced_by"]) == ("low", "high", "replay")
    assert "Fixing rank 1 (slower kernels) gives back nothing" in sentences(found, "hidden")


def test_the_critical_path_crosses_to_the_rank_that_came_last(found):
    sql = "SELECT rank, kind, duration_ns / 1e6 FROM critical_path WHERE run = ? AND step = 1"
    *pieces, (_, *last) = rows(found, f"{sql} ORDER BY seq", run_of("hidden"))
    assert pieces == [(3, "computing", 50), (3, "idle", 50), (3, "computing", 49)]
    assert last == ["communication", 1]


def test_only_a_step_that_is_accounted_for_gets_an_all_clear(found):
    assert rows(found, "SELECT run FROM verdicts WHERE all_clear ORDER BY run") == [
        (run_of("healthy"),),
        (run_of("quick ring"),),
    ]
    assert "No profiled rank holds up the others" in sentences(found, "healthy")
    assert "With one step" in sentences(found, "one step")
    said = sentences(found, "missing")
    assert "rests on 3 of 4 ranks" in said and "No profiled rank holds" not in said


def test_a_replay_that_lacks_a_rank_gives_a_bound(found):
    (finding,) = query(found, "FROM findings WHERE run = ? AND cost_ns > 0", run_of("missing"))
    assert finding["priced_by"] == "bound" and "waiting for rank 2" in finding["evidence"]
    (note, _) = rankhouse.whatif(f"job@{run_of('missing')}", found, speedup=2).notes
    assert "3 of 4 ranks, so the saving is an upper bound" in note


def test_a_replay_that_misses_the_step_says_so_and_prices_nothing(found):
    run = run_of("drifting")
    untrusted = rows(found, "SELECT reason FROM replays WHERE run = ? AND NOT trusted", run)
    assert len(untrusted) >= STEPS / 2 and "clocks drift" in untrusted[0][0]
    sql = "SELECT DISTINCT priced_by FROM findings WHERE run = ? AND cost_ns IS NOT NULL"
    assert rows(found, sql, run) == [("estimate",)]
    with pytest.raises(rankhouse.RankhouseError, match="cannot be trusted"):
        saving_ms(found, "drifting", speedup=2)


def test_an_op_with_two_partners_waits_for_both(found):
    truth_ms = (length_ms(ring(30)) - length_ms(ring(15))) / STEPS
    assert saving_ms(found, "ring", ranks=2, speedup=2) == pytest.approx(truth_ms, rel=0.02)


@pytest.mark.parametrize(
    ("name", "change", "expected_ms"),
    [
        ("steady", {}, 0),
        ("steady", {"speedup": 1}, 0),
        ("steady", {"ranks": "0-1,3", "speedup": 2}, 0),
        ("steady", {"ranks": [2], "speedup": 1.25}, 29.7),
        ("steady", {"ranks": 2, "speedup": 100}, 49.5),
        ("steady", {"ranks": 0, "speedup": 0.5}, -49.5),
        ("steady", {"even": True}, 148.5 - 111.375),
        ("exposed", {"role": "DP", "speedup": 5}, 20),
        ("exposed", {"op_type": "allreduce", "speedup": float("inf")}, 25),
        ("hot experts", {"op_type": "GroupedMatmul", "speedup": 2}, 32),
        ("late start", {"no_host_delay": True}, 40),
        ("late start", {"no_host_delay": True, "ranks": 2}, 0),
    ],
)
def test_whatif(found, name, change, expected_ms):
    assert saving_ms(found, name, **change) == pytest.approx(expected_ms, abs=1e-3)


def test_the_command_prints_the_same_as_text_and_as_json(found):
    arguments = ("whatif", f"job@{run_of('steady')}", "--ranks", 2, "--speedup", 1.5, "-w", found)
    answer = json.loads(cli(*arguments, "--format", "json").stdout)
    figures = [
        answer[f"{name}_ns"] / MS for name in ("observed", "replayed", "predicted", "saving")
    ]
    assert figures == [149.5, 149.5, 100, 49.5]
    assert "49.5 ms  33.1%" in cli(*arguments).stdout


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ("--ranks 1", 2, "add --speedup"),
        ("--ranks 3-1 --even", 2, "such as 1,4-7"),
        ("--speedup nan", 2, "is a factor"),
        ("--ranks 9 --even", 1, "from rank 9. It has them from ranks 0-3"),
        ("--op-type Conv');-- --even", 1, "Those that exist: MatMulV2, hcom_allReduce_"),
        ("--role dp --op-type MatMulV2 --even", 1, "fits all that is selected"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused(found, arguments, status, says):
    result = cli("whatif", "job@1", *arguments.split(), "-w", found)
    assert (result.returncode, result.stdout) == (status, "") and says in result.stderr


def test_each_rule_of_the_replay_fires_on_some_run_and_passes_on_another(found):
    sql = """
        SELECT rule FROM checks WHERE outcome != 'skipped'
        GROUP BY rule HAVING count(DISTINCT outcome) = 2"""
    assert {rule for (rule,) in rows(found, sql)} >= set(REPLAY_RULES)


def test_a_step_too_large_for_the_memory_is_replayed_once_there_is_more(tmp_path, monkeypatch):
    monkeypatch.setattr("rankhouse.transforms.replay.trust.BYTES_PER_NODE", 50 * 10**6)
    write_run(tmp_path / "job", 0, RUNS["one step"])
    load(tmp_path / "job", tmp_path / "w", memory="1GB")
    sql = "SELECT trusted, reason FROM replays"
    assert rows(tmp_path / "w", sql) == [(False, "its 12 kernels and ops need --memory 2GB")]
    load(tmp_path / "job", tmp_path / "w", memory="2GB")
    assert rows(tmp_path / "w", sql) == [(True, None)]


def test_a_steady_rank_counts_as_a_repeat_even_without_the_name_of_its_host(found):
    sql = "SELECT host, jobs, straggling_runs FROM repeat_stragglers WHERE rank = 1"
    assert rows(found, sql) == [(None, ["job"], 2)]  # hidden, and all but one; not its one bad step
