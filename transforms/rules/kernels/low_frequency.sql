-- title: The AI cores run below their nominal frequency
-- needs: frequencies, hardware.mhz, op_statistics
-- replay: shortens computing
-- vendors: ascend
-- advice: Check the card's temperature and power with npu-smi info, then its cooling and power
--   cap. Move the job off the card if it keeps slowing down.
-- A core may slow down while it idles, so only kernels count. The time lost is summed up to each
-- reading; a kernel's loss is that sum at its end less the sum at its start.
WITH readings AS (
    SELECT
        capture, time_ns,
        hardware.mhz AS nominal_mhz,
        greatest(0, hardware.mhz - max(frequencies.mhz))::HUGEINT AS missing_mhz
    FROM frequencies
    JOIN hardware USING (capture)
    WHERE frequencies.mhz > 0
    GROUP BY capture, time_ns, hardware.mhz
    QUALIFY max(missing_mhz) OVER (PARTITION BY capture) * 20 >= nominal_mhz
),

clock AS (
    SELECT *, sum(missed) OVER (PARTITION BY capture ORDER BY time_ns) AS missed_before
    FROM (
        SELECT *, coalesce(lag(missing_mhz) OVER own * (time_ns - lag(time_ns) OVER own), 0) AS missed
        FROM readings
        WINDOW own AS (PARTITION BY capture ORDER BY time_ns)
    )
),

-- Where streams overlap, the time goes to the kernel that started first.
kernels AS (
    SELECT
        capture, end_ns,
        greatest(start_ns, max(end_ns) OVER (
            PARTITION BY capture ORDER BY start_ns, end_ns
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        )) AS from_ns
    FROM kernel_details
    SEMI JOIN readings USING (capture)
    WHERE kind = 'compute' AND task_type IS DISTINCT FROM 'AI_CPU'
    QUALIFY end_ns > from_ns
),

losses AS (
    SELECT
        kernels.capture, end_ns,
        at_end.nominal_mhz AS nominal,
        end_ns - from_ns AS run_ns,
        at_end.missed_before + at_end.missing_mhz * (end_ns - at_end.time_ns)
            - coalesce(at_start.missed_before + at_start.missing_mhz * (from_ns - at_start.time_ns), 0)
            AS lost
    FROM kernels
    ASOF JOIN clock AS at_end ON kernels.capture = at_end.capture AND end_ns >= at_end.time_ns
    ASOF LEFT JOIN clock AS at_start
        ON kernels.capture = at_start.capture AND from_ns >= at_start.time_ns
)

SELECT
    capture,
    sum(lost) / nominal AS cost_ns,
    list([end_ns - (lost // nominal)::BIGINT, end_ns]) AS spans,
    format(
        '{} ran for {} at a mean of {:.0f} MHz instead of {}.',
        as_count(count(*), 'kernel'), as_ms(sum(run_ns)),
        nominal - sum(lost) / sum(run_ns), nominal
    ) AS evidence
FROM losses
WHERE lost * 20 >= run_ns::HUGEINT * nominal
GROUP BY capture, nominal
