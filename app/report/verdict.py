"""Summarise a run in a few plain sentences."""

from collections.abc import Iterator

from rankhouse.flows.wording import name_ranks
from rankhouse.formatting import duration
from rankhouse.report.facts import Facts, Row

CAUSES = {
    "compute": "slower kernels",
    "host": "a slow host",
    "not_profiled": "not profiled",
    "stage_imbalance": "a heavier stage",
    "waiting": "passes on a delay",
    "unexplained": "cause unknown",
}
_MOST_NAMED = 3


def verdict(facts: Facts) -> list[str]:
    (run,) = facts["run"]
    if not run["ranks_loaded"]:
        return ["No capture of this run could be loaded. The errors below say why."]
    return [
        *_step(run),
        *_stragglers(facts["stragglers"]),
        *_links(facts["slow_links"]),
        *_input(facts["queues"]),
        *_first_finding(run, facts["findings"], facts["stragglers"]),
        *_coverage(run),
    ]


def _step(run: Row) -> Iterator[str]:
    if not (step_ns := run["step_ns"]):
        return
    computing, exposed = run["computing_ns"] / step_ns, run["exposed_communication_ns"] / step_ns
    subject = "There are no step marks. The capture" if run["unmarked"] else "A step"
    yield (
        f"{subject} takes {duration(step_ns)}: {computing:.0%} computing, "
        f"{exposed:.0%} exposed communication, {max(0, 1 - computing - exposed):.0%} idle."
    )
    if (fused := (run["fused_ns"] or 0) / step_ns) >= 0.01:
        yield (
            f"Kernels that also communicate take {fused:.0%} of it. They count as computing, "
            "although they wait for other ranks too."
        )
    if (stray := (run["stray_work_ns"] or 0) / step_ns) >= 0.01:
        yield (
            f"Kernels that were launched outside the profiled steps ran for {stray:.0%} of it, "
            "which counts as idle."
        )
    if computing + exposed > 1.01:
        yield "That is over 100% because the host ends its steps ahead of the device."


def _stragglers(ranks: list[Row]) -> Iterator[str]:
    if culprits := [rank for rank in ranks if rank["is_culprit"]]:
        named = [
            f"rank {rank['rank']} ({CAUSES[rank['cause']]}, {duration(rank['delay_ns'])} a step)"
            for rank in culprits[:_MOST_NAMED]
        ]
        if rest := len(culprits) - len(named):
            named.append(f"{rest:,} more")
        listed = " and ".join(filter(None, (", ".join(named[:-1]), named[-1])))
        yield f"The run is held up by {listed}."
    if heavy := [rank for rank in ranks if rank["cause"] == "stage_imbalance"]:
        yield (
            f"The pipeline stages are uneven, with more work on "
            f"{name_ranks(rank['rank'] for rank in heavy)}. An even split would save about "
            f"{duration(heavy[0]['delay_ns'])} a step."
        )
    if sum(rank["profiled"] for rank in ranks) < 2:
        return
    if unjudged := [rank["rank"] for rank in ranks if rank["lacks_whole_steps"]]:
        yield (
            f"No step was recorded whole on {name_ranks(unjudged)}, so a straggler there would go "
            "unnoticed."
        )
    elif not any(rank["cause"] for rank in ranks):
        yield "No profiled rank holds up the others."


def _links(slow: list[Row]) -> Iterator[str]:
    if slow:
        worst = slow[0]
        others = f", the costliest of {len(slow):,} slow links" if len(slow) > 1 else ""
        yield (
            f"Link {worst['link']} runs at {worst['ratio']:.0%} of the median bandwidth{others}."
        )


def _input(queues: list[Row]) -> Iterator[str]:
    if starved := [queue for queue in queues if queue["blamed"]]:
        ranks = name_ranks(queue["rank"] for queue in starved)
        yield f"Training waits for its input on {ranks}: look at {starved[0]['blamed'][0]}."
    elif any(queue["data_process"] for queue in queues):
        yield "The input pipeline keeps up."


def _first_finding(run: Row, findings: list[Row], ranks: list[Row]) -> Iterator[str]:
    if urgent := [finding for finding in findings if finding["priority"] != "low"]:
        cost_ns = urgent[0]["cost_ns"]
        cost = f", which costs {duration(cost_ns)} a step" if cost_ns else ""
        yield f"The top finding is “{urgent[0]['title']}”{cost}."
    elif run["step_ns"] and run["rules_run"] and not any(r["lacks_whole_steps"] for r in ranks):
        yield "No finding is of high or medium priority."


def _coverage(run: Row) -> Iterator[str]:
    if run["incomplete_steps"] and not run["step_ns"]:
        yield "No step was recorded whole, so the step cannot be broken down."
    elif run["incomplete_steps"]:
        yield "Steps that were not recorded whole are left out."
    elif not run["step_ns"]:
        yield "The captures hold no kernels or step times, so the step cannot be broken down."
    if run["ranks_loaded"] < run["ranks_expected"]:
        yield f"This rests on {run['ranks_loaded']:,} of {run['ranks_expected']:,} ranks."
    elif run["may_have_more_ranks"]:
        yield (
            "The captures do not show how many ranks the job has, so a rank that was not profiled "
            "may be holding it up." + (" Level 1 would show that." if 0 in run["level"] else "")
        )
