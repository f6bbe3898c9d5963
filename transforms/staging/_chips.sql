-- One row per capture: the cores, frequency and peak speed of its chip, recorded or estimated.
-- A kernel's cycles per block and microsecond equal the clock rate if each block has a core of its
-- own. With more blocks than cores they are half of it or less. So the kernels at the top rate
-- give the frequency, and the most blocks among those kernels is the number of cores.
CREATE VIEW _chips AS
WITH rates AS (
    SELECT
        capture, block_dim,
        _cores_used(task_type, aic_total_cycles, aiv_total_cycles) = 'cube' AS on_cube,
        1000 * if(on_cube, aic_total_cycles / aic_total_time_ns, aiv_total_cycles / aiv_total_time_ns)
            / block_dim AS mhz
    FROM kernel_details
    WHERE on_cube IS NOT NULL AND block_dim > 0 AND NOT impossible_counters
),

plausible_rates AS (
    SELECT * REPLACE (CASE WHEN mhz BETWEEN 100 AND 5000 THEN round(mhz / 10) * 10 END AS mhz)
    FROM rates
),

counted AS (
    SELECT capture, on_cube, block_dim, mhz, count(*) AS kernels FROM plausible_rates GROUP BY ALL
),

full_rates AS (
    SELECT *
    FROM counted
    WINDOW own AS (PARTITION BY capture)
    QUALIFY coalesce(mhz > 0.75 * max(mhz) OVER own, max(mhz) OVER own IS NULL)
),

estimates AS (
    SELECT
        capture,
        -- Without rates, blocks may outnumber the cores. No chip has more than 36.
        CASE WHEN max(block_dim) FILTER (on_cube) <= 36 THEN max(block_dim) FILTER (on_cube) END
            AS cube_cores,
        arg_max(mhz, (kernels, mhz)) AS mhz
    FROM full_rates
    GROUP BY ALL
),

known AS (
    SELECT
        capture, chip, facts.vector_cores, facts.memory_bytes,
        facts.cube_cores * facts.mhz IS NOT NULL AS is_recorded,
        coalesce(facts.cube_cores, estimates.cube_cores) AS cube_cores,
        coalesce(facts.mhz, highest.mhz, estimates.mhz) AS mhz
    FROM _captures AS facts
    LEFT JOIN estimates USING (capture)
    LEFT JOIN (SELECT capture, nullif(max(mhz), 0) AS mhz FROM frequencies GROUP BY ALL) AS highest
        USING (capture)
)

SELECT
    capture, cube_cores, mhz, is_recorded,
    coalesce(vector_cores, CASE WHEN chip LIKE '%910B%' THEN 2 * cube_cores END) AS vector_cores,
    coalesce(8192 / 1e6 * cube_cores * mhz, gpu.tflops) AS chip_tflops,
    -- No capture names the model of a 910B. The one with 20 cores at 1650 MHz has half the memory.
    cube_cores = 20 AND mhz <= 1650 AS is_small_910b,
    CASE WHEN cube_cores >= 20 THEN if(is_small_910b, 800, 1600) ELSE gpu.gb_per_s END AS memory_gb_per_s,
    coalesce(known.memory_bytes, CASE WHEN cube_cores >= 20 THEN if(is_small_910b, 32, 64)::BIGINT << 30 END)
        AS memory_bytes
FROM known
LEFT JOIN _gpu_models AS gpu ON regexp_matches(chip, gpu.pattern)
QUALIFY row_number() OVER (PARTITION BY capture ORDER BY length(pattern) DESC) = 1
