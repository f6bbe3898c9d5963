-- A share from 0 to 1 as text, such as `12.5%`.
CREATE MACRO as_percent(share) AS format('{:.1f}%', 100.0 * share::DOUBLE)
