-- A list of numbers with its noun, such as `rank 5` or `ranks 0-3, 7`, at a bounded length.
-- A lambda over a list of one gives a value a name. A subquery would copy the list for each number.
CREATE MACRO as_numbered(noun, numbers) AS
noun || if(list_unique(numbers) = 1, ' ', 's ') || [
    [
        array_to_string([
            CASE _range[2] - _range[1]
                WHEN 0 THEN _range[1]::VARCHAR
                WHEN 1 THEN _range[1] || ', ' || _range[2]
                ELSE _range[1] || '-' || _range[2]
            END
            FOR _range IN _ranges[:8]
        ], ', ')
        || coalesce(' and ' || list_sum([_range[2] - _range[1] + 1 FOR _range IN _ranges[9:]]) || ' more', '')
        FOR _ranges IN [list_zip(
            list_filter(_all, lambda _number, _place: _place = 1 OR _all[_place - 1] < _number - 1),
            list_filter(_all, lambda _number, _place: coalesce(_all[_place + 1] > _number + 1, true))
        )]
    ][1]
    FOR _all IN [list_sort(list_distinct(numbers))] IF len(_all) > 0
][1]
