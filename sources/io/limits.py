"""Limits on input, each well above real use. docs/inputs.md lists them."""

FOLDER_DEPTH = 40
SIDE_FILE_BYTES = 64 * 2**20  # small JSON files that describe a capture
ANALYSIS_JSON_BYTES = 2**30  # the vendor's JSON results
TRACE_BYTES = 64 * 2**30
TRACE_MEMBERS_BYTES = 2**20  # what follows the events in a trace
JSON_DEPTH = 64
LINE_BYTES = 4 * 2**20
CSV_COLUMNS = 2048
DISTINCT_COUNTERS = 512
UNPACKED_BYTES = 200 * 2**30
UNPACKED_FILES = 1_000_000
