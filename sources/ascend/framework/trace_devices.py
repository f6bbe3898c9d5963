"""Tell apart the devices in the trace of a process that used several."""

from pathlib import Path

from rankhouse.sources.io.chrome_trace import EventStore
from rankhouse.sources.io.errors import Notes

# A newer label is `NPU 3`. Since 2024, the last ten bits of a pid are its place in the viewer's
# order and its device, five bits each.
_DEVICE_PROCESSES = r"""
CREATE TABLE device_processes AS
WITH described AS (
    SELECT
        pid,
        try_cast(pid AS BIGINT) AS number,
        max(track_name) FILTER (name = 'process_name') AS process,
        max(value) FILTER (name = 'process_labels') AS label,
        max(as_count(value)) FILTER (name = 'process_sort_index') AS place
    FROM events
    WHERE phase = 'M'
    GROUP BY ALL
)
SELECT
    pid,
    process = 'Ascend Hardware' AS has_tasks,
    coalesce(
        try_cast(regexp_extract(label, '^NPU\W*(\d+)$', 1) AS BIGINT),
        CASE
            WHEN number >= 1024 AND number // 32 % 32 = place
                OR count(*) FILTER (has_tasks) OVER () > 1
            THEN number % 32
        END
    ) AS device
FROM described
WHERE process IN (
    'Ascend Hardware', 'HCCL', 'Communication', 'Overlap Analysis', 'AI Core Freq', 'HBM', 'LLC',
    'Stars Soc Info'
)
"""
_BUSIEST_FIRST = """
SELECT device FROM device_processes JOIN events USING (pid)
WHERE has_tasks AND phase = 'X' AND device IS NOT NULL
GROUP BY device ORDER BY count(*) DESC, device
"""


def keep_one_device(path: Path, events: EventStore, notes: Notes, device: int | None) -> int | None:
    """Delete the events of other devices, and return the one kept: by default the busiest."""
    events.run(_DEVICE_PROCESSES)
    devices: list[int] = events.table(_BUSIEST_FIRST)["device"].to_pylist()
    if device is None and devices:
        device, *others = devices
        if others:
            cause = "a trace is split by device only beside step_trace_time.csv or a database"
            notes.loss(path, f"only its device {device} is read, and not {others}: {cause}")
    if set(devices) - {device}:
        others_pids = f"SELECT pid FROM device_processes WHERE device != {device}"
        events.run(f"DELETE FROM events WHERE pid IN ({others_pids})")
    return device
