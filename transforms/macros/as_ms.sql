-- Nanoseconds as text in milliseconds, such as `12.5 ms`.
CREATE MACRO as_ms(ns) AS CASE
    WHEN abs(ns) < 1e5 THEN format('{:.3f} ms', ns / 1e6) ELSE format('{:,.1f} ms', ns / 1e6)
END
