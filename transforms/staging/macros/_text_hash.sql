-- A hash that can stand in for a text. DuckDB's own mixes the last of every eight bytes poorly, so
-- that `1,32,1,20;1,32,20,128` and `1,32,1,90;1,32,90,128` collide. Shifting the text mends that.
CREATE MACRO _text_hash(text) AS hash(text, 'four' || text)
