-- hardware: one row per capture. The --peak-tflops setting overrides the chip's own peak.
SELECT
    *,
    coalesce(getvariable('peak_tflops')::DOUBLE, chip_tflops) AS peak_tflops,
    CASE
        WHEN getvariable('peak_tflops') IS NOT NULL THEN 'setting'
        WHEN is_recorded THEN 'device_info'
        WHEN chip_tflops IS NOT NULL THEN 'estimate'
    END AS source
FROM _chips
