-- A list of numbers with its noun, such as `rank 5` or `ranks 0-3, 7`, at a bounded length.
CREATE MACRO as_numbered(noun, numbers) AS (
    WITH _ranges AS (
        SELECT min(_number) AS _first, max(_number) AS _last, row_number() OVER (ORDER BY _first) AS _place
        FROM (
            SELECT _number, _number - row_number() OVER (ORDER BY _number) AS _range
            FROM (SELECT DISTINCT unnest(numbers) AS _number)
        )
        GROUP BY _range
    )

    SELECT
        noun || if(sum(_last - _first + 1) = 1, ' ', 's ')
        || string_agg(
            CASE _last - _first WHEN 0 THEN _first::VARCHAR
                WHEN 1 THEN _first || ', ' || _last ELSE _first || '-' || _last END,
            ', ' ORDER BY _first
        ) FILTER (_place <= 8)
        || coalesce(' and ' || sum(_last - _first + 1) FILTER (_place > 8) || ' more', '')
    FROM _ranges
)
