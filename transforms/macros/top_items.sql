-- An aggregate: the five items of the highest weight, joined into one text.
CREATE MACRO top_items(item, weight) AS
    array_to_string(list(item ORDER BY weight DESC, item)[:5], '; ')
    || CASE WHEN count(*) > 5 THEN '; and ' || (count(*) - 5) || ' more' ELSE '' END
