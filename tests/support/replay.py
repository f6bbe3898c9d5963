"""What the tests of the replay share."""

# These rules read the replay, so tests/pipeline/test_replay.py tries them on whole runs.
REPLAY_RULES = (
    "expert_imbalance",
    "exposed_communication",
    "host_bound",
    "pipeline_bubble",
    "slow_steps",
    "stage_imbalance",
    "straggler",
    "uneven_work",
)
# The rules that a job without any fault may raise, since they judge how it is laid out.
LAYOUT_RULES = ("exposed_communication", "pipeline_bubble")

UNACCOUNTED = """
    SELECT job, run, step, 'path' FROM replays LEFT JOIN critical_path USING (job, run, step)
    GROUP BY job, run, step, replayed_ns
    HAVING sum(duration_ns) IS DISTINCT FROM replayed_ns
    UNION ALL
    SELECT job, run, step, 'roles'
    FROM step_breakdown LEFT JOIN communication_by_role USING (job, run, capture, step)
    GROUP BY job, run, capture, step, exposed_communication_ns
    HAVING coalesce(sum(exposed_ns), 0) != exposed_communication_ns"""
