-- A number with its noun, such as `1 call` or `3 calls`.
CREATE MACRO as_count(n, noun) AS n || ' ' || noun || if(n = 1, '', 's')
