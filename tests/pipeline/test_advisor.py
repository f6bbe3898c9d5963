"""What whole jobs raise, and a user's folder of rules."""

import re
import shutil

import pytest
from support import REPOSITORY, load, rows
from support.replay import LAYOUT_RULES

from rankhouse.schemas.errors import RankhouseError
from rankhouse.synthetic import Cluster, write_cluster, write_data_pipeline
from rankhouse.transforms.engine.rule import all_rules
from rankhouse.transforms.engine.settings import Settings

BUILT_IN = {rule.name for rule in all_rules(Settings())}
MANUAL = (REPOSITORY / "docs/advisor.md").read_text(encoding="utf-8")
ALWAYS = "SELECT capture, 'seen' AS evidence FROM _captures"


def test_own_rules_add_override_and_are_redone_without_the_sources(tmp_path, warehouse):
    profiles, folder = tmp_path / "job", tmp_path / "rules"
    write_cluster(profiles, Cluster(ranks=2, steps=1))
    folder.mkdir()
    (folder / "slow_attention.sql").write_text(re.search(r"```sql\n(.*?)```", MANUAL, re.S)[1])
    (folder / "environment.sql").write_text(ALWAYS)
    (folder / "broken.sql").write_text("-- scope: run\nSELECT nonsense FROM runs")
    load(profiles, warehouse, rules=folder)

    def evidence(rule):
        return rows(warehouse, "SELECT evidence FROM findings WHERE rule = ?", rule)

    assert evidence("environment") == [("seen",)] * 2
    over_budget = rows(
        warehouse,
        "SELECT sum(duration_ns - 1000000) FROM kernel_details "
        "WHERE op_type LIKE 'FlashAttention%' GROUP BY rank ORDER BY rank",
    )
    costs = "SELECT cost_ns FROM findings WHERE rule = 'slow_attention' ORDER BY rank"
    assert rows(warehouse, costs) == over_budget
    broken = "SELECT outcome FROM checks WHERE rule = 'broken' AND reason LIKE '%nonsense%'"
    assert rows(warehouse, broken) == [("skipped",)] * 2
    reported = "SELECT path FROM problems WHERE message LIKE '%nonsense%'"
    assert rows(warehouse, reported) == [("broken.sql",)]

    shutil.rmtree(profiles)
    (folder / "environment.sql").write_text(ALWAYS.replace("seen", "edited"))
    write_data_pipeline(tmp_path / "other", ranks=1)
    load(tmp_path / "other", warehouse)
    assert evidence("environment") == [("edited",)] * 3

    load(tmp_path / "other", warehouse, rules="")
    assert {rule for (rule,) in rows(warehouse, "SELECT rule FROM checks")} == BUILT_IN
    assert evidence("environment") == []


def test_a_missing_rules_folder_is_refused_by_name(tmp_path, warehouse):
    write_data_pipeline(tmp_path / "job", ranks=1)
    with pytest.raises(RankhouseError, match=r"cannot read the rules in .*absent"):
        load(tmp_path / "job", warehouse, rules=tmp_path / "absent")


def test_the_manual_lists_every_rule():
    listed = MANUAL.partition("\n## Rules\n")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", listed, re.MULTILINE)) == BUILT_IN


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    root = tmp_path_factory.mktemp("advisor")
    jobs = root / "jobs"
    for ranks, stages, form in (
        (2, 1, "db"),
        (2, 2, "text"),
        (8, 1, "text"),
        (8, 2, "db"),
        (64, 1, "db"),
    ):
        cluster = Cluster(ranks=ranks, pipeline_stages=stages, steps=2, layers=1, noise=0.05)
        write_cluster(jobs / f"healthy-{ranks}-{stages}", cluster, form)
    write_cluster(jobs / "link", Cluster(steps=2, slow_link={(1, 2): 4}))
    write_cluster(jobs / "host", Cluster(steps=2, slow_host={1: 50_000_000}))
    write_data_pipeline(jobs / "input", starved=[1])
    load(jobs, root / "warehouse")
    return root / "warehouse"


def urgent(warehouse, job):
    return rows(
        warehouse,
        "SELECT rule, rank FROM findings WHERE job LIKE ? AND priority = 'high' "
        "AND NOT list_contains(?, rule) ORDER BY cost_ns DESC",
        job,
        list(LAYOUT_RULES),
    )


def test_healthy_clusters_raise_no_fault(generated):
    assert rows(generated, "SELECT count(*) FROM runs WHERE job LIKE 'healthy%'") == [(5,)]
    assert urgent(generated, "healthy%") == []


def test_planted_faults_are_named(generated):
    assert set(urgent(generated, "host")) == {("straggler", 1), ("data_loader", 1)}
    assert urgent(generated, "link") == [("slow_link", 1)]
    ((evidence,),) = rows(generated, "SELECT evidence FROM findings WHERE rule = 'slow_link'")
    assert "from rank 1 to rank 2" in evidence


def test_without_steps_a_starved_pipeline_is_priced_per_fetch(generated):
    assert urgent(generated, "input") == [("data_pipeline", 1)]
    ((cost_ns,),) = rows(generated, "SELECT cost_ns FROM findings WHERE job = 'input'")
    assert 0.9 * 30e6 <= cost_ns <= 0.9 * 50e6  # nine fetches in ten wait 30 to 50 ms


def test_real_jobs_get_their_known_diagnosis(real_warehouse):
    assert urgent(real_warehouse, "db-level1") == [("straggler", 6), ("host_bound", None)]
    fired = {
        rule for (rule,) in rows(real_warehouse, "SELECT rule FROM findings WHERE job = 'qwen3'")
    }
    assert "stage_imbalance" in fired and "straggler" not in fired


@pytest.mark.parametrize("source", ["generated", "real_warehouse"])
def test_every_capture_has_one_check_of_every_rule_and_none_broke(request, source):
    warehouse = request.getfixturevalue(source)
    checked = rows(
        warehouse,
        "SELECT list(rule ORDER BY rule) FROM captures LEFT JOIN checks USING (capture) "
        "GROUP BY capture",
    )
    assert {tuple(rules) for (rules,) in checked} == {tuple(sorted(BUILT_IN))}
    assert rows(warehouse, "SELECT message FROM problems WHERE path LIKE '%.sql'") == []


@pytest.mark.parametrize("scope", ["capture", "run"])
def test_a_rule_that_ran_out_of_memory_is_tried_again_with_more(job, warehouse, tmp_path, scope):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/greedy.sql").write_text(
        f"-- scope: {scope}\nSELECT DISTINCT {scope},"
        " (SELECT len(list(i)) FROM range(20_000_000) t(i)) AS evidence FROM step_breakdown"
    )
    outcome = "SELECT DISTINCT outcome, reason LIKE '%--memory%' FROM checks WHERE rule = 'greedy'"
    load(job, warehouse, rules=tmp_path / "rules", memory="256MB")
    assert rows(warehouse, outcome) == [("skipped", True)]
    assert load(job, warehouse, memory="256MB").changed_jobs == ()
    assert load(job, warehouse, memory="4GB").changed_jobs == ("job",)
    assert rows(warehouse, outcome) == [("fired", False)]
    assert load(job, warehouse, memory="8GB").changed_jobs == ()
