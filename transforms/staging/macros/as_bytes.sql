-- A size as text, such as `1.5 GiB`.
CREATE MACRO as_bytes(size) AS
    if(abs(size) >= 2 ** 30, format('{:.1f} GiB', size / 2 ** 30), format('{:.1f} MiB', size / 2 ** 20))
