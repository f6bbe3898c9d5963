-- A list by which versions sort, with 8.0.RC3 before 8.0.0. NULL if the text is no version.
CREATE MACRO version_key(version) AS CASE WHEN regexp_matches(version, '^\d{1,6}\.\d') THEN [
    try_cast(regexp_extract(version, '^(\d+)', 1) AS INTEGER),
    coalesce(try_cast(regexp_extract(version, '^\d+\.(\d+)', 1) AS INTEGER), 0),
    regexp_matches(version, '^\d+\.\d+($|\.\d)')::INTEGER,
    coalesce(try_cast(regexp_extract(version, '^\d+\.\d+\.\D*(\d+)', 1) AS INTEGER), 0)
] END
