-- Where in the model a kernel is, for a rule's evidence, such as ` in Block_3/Linear_7, at net.py(51): forward`.
CREATE MACRO as_place(module, source_line) AS
    coalesce(' in ' || regexp_extract(module, '([^/]+/)?[^/]+$'), '')
    || coalesce(if(module IS NULL, ' at ', ', at ') || regexp_replace(source_line, '^.*-packages/', ''), '')
