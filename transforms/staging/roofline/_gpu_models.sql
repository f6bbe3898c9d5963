-- One row per model of GPU: its dense FP16 peak and its memory bandwidth, as its maker states them.
-- The longest pattern that a GPU's name matches counts.
CREATE VIEW _gpu_models AS
SELECT * FROM (VALUES
    ('V100', 125, 900),
    ('A[18]00', 312, 1555),
    ('A[18]00.*80GB', 312, 2039),
    ('H[18]00', 989, 3350),
    ('H[18]00 PCIe', 756, 2000),
    ('H20\b', 148, 4000),
    ('\bH200\b', 989, 4800),
    ('\bB200', 2250, 8000),
    ('L40S', 362, 864),
    ('MI250X', 191, 1638),
    ('MI300X', 1307, 5300),
    ('MI325X', 1307, 6000)
) AS models(pattern, tflops, gb_per_s)
