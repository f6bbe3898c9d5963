-- The stretches of consecutive numbers in a list, in order, each with its `first` and its `last`.
-- A loop over a list of one gives the sorted numbers a name. A subquery would copy them for each.
CREATE MACRO _ranges_of(numbers) AS [
    list_zip(
        list_filter(_sorted, lambda _number, _place: _place = 1 OR _sorted[_place - 1] < _number - 1),
        list_filter(_sorted, lambda _number, _place: coalesce(_sorted[_place + 1] > _number + 1, true))
    )::STRUCT("first" BIGINT, "last" BIGINT)[]
    FOR _sorted IN [list_sort(list_distinct(numbers))]
][1]
