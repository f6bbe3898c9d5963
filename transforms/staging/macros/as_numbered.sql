-- A list of numbers with its noun, such as `rank 5` or `ranks 0-3, 7`, at a bounded length.
CREATE MACRO as_numbered(noun, numbers) AS
noun || if(list_unique(numbers) = 1, ' ', 's ') || [
    array_to_string([
        CASE _range.last - _range.first
            WHEN 0 THEN _range.first::VARCHAR
            WHEN 1 THEN _range.first || ', ' || _range.last
            ELSE _range.first || '-' || _range.last
        END
        FOR _range IN _ranges[:8]
    ], ', ')
    || coalesce(' and ' || list_sum([_range.last - _range.first + 1 FOR _range IN _ranges[9:]]) || ' more', '')
    FOR _ranges IN [_ranges_of(numbers)] IF len(_ranges) > 0
][1]
