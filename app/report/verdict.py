"""Summarise a run in a few plain sentences."""

import re
from collections.abc import Iterator

from rankhouse.flows.wording import name_ranks
from rankhouse.formatting import duration
from rankhouse.report.facts import Facts, Row

CAUSES = {
    "compute": "slower kernels",
    "host": "a slow host",
    "not_profiled": "not profiled",
    "failed_to_load": "its capture failed to load",
    "stage_imbalance": "a heavier stage",
    "expert_imbalance": "busier experts",
    "waiting": "passes on a delay",  # in warehouses of the first release
    "unexplained": "cause unknown",
}
_MOST_NAMED = 3
_IMBALANCES = {
    "uneven_work": "The work is uneven, but no rank is always the slowest. Evening it out",
    "expert_imbalance": "The experts get uneven numbers of tokens. Evening that out",
    "stage_imbalance": "The pipeline stages are uneven, with more work on {heavy}. An even split",
}


def verdict(facts: Facts) -> list[str]:
    (run,) = facts["run"]
    if not run["ranks_loaded"]:
        return ["No capture of this run could be loaded. The errors below say why."]
    sentences = [
        *_step(run),
        *_phases(facts["phases"]),
        *_critical_path(run),
        *_stragglers(facts["imbalances"]),
        *_imbalances(run, facts),
        *_links(facts["slow_links"]),
        *_input(facts["queues"]),
        *_first_finding(run, facts["findings"]),
        *_coverage(run),
    ]
    if run["unmarked"]:
        return [re.sub(r"(?<=s) a step\b", " in all", sentence) for sentence in sentences]
    return sentences


def _step(run: Row) -> Iterator[str]:
    if not (step_ns := run["step_ns"]):
        return
    computing, exposed = run["computing_ns"] / step_ns, run["exposed_communication_ns"] / step_ns
    subject = "There are no step marks. The capture" if run["unmarked"] else "A step"
    yield (
        f"{subject} takes {duration(step_ns)}: {computing:.0%} computing, "
        f"{exposed:.0%} exposed communication, {max(0, 1 - computing - exposed):.0%} idle"
        f"{' on the average rank' if run['ranks_loaded'] > 1 else ''}."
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


def _phases(phases: list[Row]) -> Iterator[str]:
    if phases:
        medians = ", ".join(f"{each['phase']} {duration(each['median_ns'])}" for each in phases)
        yield f"This is a server. Its median step is, by phase: {medians}."


def _critical_path(run: Row) -> Iterator[str]:
    if not (step_ns := run["replayed_ns"]):
        return
    if step_ns > 1.1 * run["step_ns"]:
        yield f"The ranks do not start together, so the job as a whole takes {duration(step_ns)}."
    yield (
        f"Of the communication and idle time on the critical path, "
        f"{duration(run['unexplained_ns'])} is explained by no finding: "
        f"{run['unexplained_ns'] / step_ns:.0%} of the {'capture' if run['unmarked'] else 'step'}."
    )


def _stragglers(findings: list[Row]) -> Iterator[str]:
    def who(finding: Row) -> str:
        if finding["ranks"]:
            return name_ranks(finding["ranks"])
        return "a rank that keeps changing" if finding["is_rotating"] else "an unknown rank"

    stragglers = [finding for finding in findings if finding["rule"] == "straggler"]
    if culprits := [finding for finding in stragglers if not finding["gives_nothing"]]:
        named = [
            f"{who(each)} ({CAUSES[each['cause']]}, {duration(each['cost_ns'] or 0)} a step)"
            for each in culprits[:_MOST_NAMED]
        ]
        if rest := len(culprits) - len(named):
            named.append(f"{rest:,} more")
        listed = " and ".join(filter(None, (", ".join(named[:-1]), named[-1])))
        yield f"The run is held up by {listed}."
    for hidden in [finding for finding in stragglers if finding["gives_nothing"]][:_MOST_NAMED]:
        together_ns = hidden["together_ns"]
        yield f"Fixing {who(hidden)} ({CAUSES[hidden['cause']]}) gives back nothing by itself." + (
            f" Together with what hides it, it gives back {duration(together_ns)}."
            if together_ns
            else ""
        )


def _imbalances(run: Row, facts: Facts) -> Iterator[str]:
    findings, ranks = facts["imbalances"], facts["stragglers"]
    heavy = name_ranks(rank["rank"] for rank in ranks if rank["cause"] == "stage_imbalance")
    for finding in findings:
        if opening := _IMBALANCES.get(finding["rule"]):
            cost = duration(finding["cost_ns"] or 0)
            yield f"{opening.format(heavy=heavy)} would save about {cost} a step."
    is_judged = run["replayed_ns"] and run["ranks_loaded"] >= run["ranks_expected"]
    is_judged = is_judged and not any(rank["lacks_whole_steps"] for rank in ranks)
    are_alike = not findings and all(each["rule"] != "slow_rank" for each in facts["findings"])
    if is_judged and are_alike and sum(rank["profiled"] for rank in ranks) > 1:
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


def _first_finding(run: Row, findings: list[Row]) -> Iterator[str]:
    if urgent := [finding for finding in findings if finding["priority"] != "low"]:
        cost_ns = urgent[0]["cost_ns"]
        cost = f", which costs {duration(cost_ns)} a step" if cost_ns else ""
        yield f"The top finding is “{urgent[0]['title']}”{cost}."
    elif run["all_clear"]:
        yield "The step is accounted for, and no finding is of high or medium priority."
    elif run["step_ns"]:
        yield "No rule found anything urgent, but they could not see enough for an all-clear."


def _coverage(run: Row) -> Iterator[str]:
    if run["incomplete_steps"] and not run["step_ns"]:
        yield "No step was recorded whole, so the step cannot be broken down."
    elif run["incomplete_steps"]:
        yield "Steps that were not recorded whole are left out."
    elif not run["step_ns"]:
        yield "The captures hold no kernels or step times, so the step cannot be broken down."
    if run["blind_spots"] is None:
        yield "This run has not been replayed yet. The next ingest or rebuild does that."
    yield from run["blind_spots"] or ()
