-- An aggregate: the p-quantile of `places` sorted values, given each distinct value with the
-- last place that it fills.
CREATE MACRO _quantile(p, value, last_place, places) AS
    min(value) FILTER (last_place > floor((places - 1) * p)) * (1 - any_value((places - 1) * p % 1))
    + min(value) FILTER (last_place > ceil((places - 1) * p)) * any_value((places - 1) * p % 1)
