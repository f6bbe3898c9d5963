"""The page decoder gives what SQLite gives, or gives up."""

import random
import sqlite3
from contextlib import closing

import pytest

from rankhouse.sources.io.errors import Notes, SourceError
from rankhouse.sources.io.sqlite import pages
from rankhouse.sources.io.sqlite.cells import Encoding, UnusualPagesError
from rankhouse.sources.io.sqlite.pages import StoredTable, Wanted, decode_table
from rankhouse.sources.io.sqlite.scan import Database, Field, Kind, integer, real, text

# Each size of integer that SQLite stores, at both of its ends.
INTEGERS = [None, 0, 1, 2]
INTEGERS += [
    edge for bits in (8, 16, 24, 32, 48, 64) for edge in (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
]
FIELDS = {
    "id": integer("id"),
    "whole": integer("whole"),
    "mixed": real("mixed"),
    "instant": Field(Kind.INSTANT_AS_TEXT, ("instant",)),
}
EXPECTED = "SELECT id, whole, CAST(mixed AS REAL), CAST(instant AS INTEGER) FROM t"


def write(path, seed=0, page_size=512, count=3000, afterwards=""):
    """Rows go in shuffled and some are deleted, so that pages are split, scattered and holed."""
    chance = random.Random(seed)
    ids = chance.sample(range(2 ** chance.choice((13, 20, 40))), count)
    rows = [
        (
            each,
            "x" * chance.randrange(30),
            chance.choice(INTEGERS),
            chance.choice([chance.choice(INTEGERS), chance.uniform(-1e9, 1e9)]),
            str(1_700_000_000_000_000_000 + each),
        )
        for each in ids
    ]
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA page_size = {page_size}")
        db.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, note, whole, mixed, instant TEXT)")
        db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", rows)
        db.executescript(f"DELETE FROM t WHERE id % 7 = 0; {afterwards}")
        return db.execute(EXPECTED).fetchall()


def as_rows(batches):
    return [row for batch in batches for row in zip(*(c.to_pylist() for c in batch), strict=True)]


def scan(path, notes=None):
    with closing(Database(path, notes or Notes(), path.parent)) as db:
        return as_rows(batch.values() for batch in db.scan("t", FIELDS))


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(pages, "_CHUNK_BYTES", 2**14)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("page_size", "count"), [(512, 6000), (4096, 3000), (32768, 5)])
def test_pages_decode_to_what_sqlite_reads(tmp_path, seed, page_size, count):
    expected = write(tmp_path / "a.db", seed, page_size, count)
    wanted = [
        Wanted(0, Encoding.ROWID),
        Wanted(2, Encoding.INTEGER),
        Wanted(3, Encoding.REAL),
        Wanted(4, Encoding.INSTANT_AS_TEXT),
    ]
    assert as_rows(decode_table(StoredTable(tmp_path / "a.db", 2, 5), wanted)) == expected


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("padding", [0, 130])
def test_texts_and_scaled_numbers_decode_to_what_sqlite_computes(tmp_path, seed, padding):
    chance, path = random.Random(seed), tmp_path / "a.db"
    halves = [0.5, -0.5, 2.5, 1.0005, -1.0005, 0.49999999999999994, 86400000202000.5]
    written = [
        (
            chance.choice([None, "", "é中\0x", "x" * chance.randrange(300)]),
            chance.choice([None, 0, 1, -7, 2**40, chance.uniform(-1e9, 1e9), *halves]),
        )
        for _ in range(2000)
    ]
    others = "".join(f", other{number}" for number in range(padding))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"CREATE TABLE t (note TEXT, time{others})")
        db.executemany("INSERT INTO t (note, time) VALUES (?, ?)", written)
        db.execute("DELETE FROM t WHERE rowid % 5 = 0")
        db.execute("UPDATE t SET note = note || 'moved' WHERE rowid % 3 = 0")
    fields = {
        "note": text("note"),
        "ns": integer("time", scale=1000),
        "fraction": Field(Kind.FRACTION, ("time",)),
    }
    with closing(Database(path, Notes(), tmp_path)) as db:
        by_sqlite = as_rows(batch.values() for batch in db.scan("t", fields, "WHERE true"))
    wanted = (
        Wanted(0, Encoding.TEXT),
        Wanted(1, Encoding.INTEGER, 1000),
        Wanted(1, Encoding.FRACTION),
    )
    assert len(by_sqlite) == 1600
    assert as_rows(decode_table(StoredTable(path, 2, 2 + padding), wanted)) == by_sqlite


@pytest.mark.parametrize(("odd", "expected"), [("12", "12"), ("1.5", "1.5"), ("x'41'", "A")])
def test_a_number_or_a_blob_among_texts_is_read_as_text(tmp_path, odd, expected):
    write(tmp_path / "a.db", afterwards=f"UPDATE t SET note = {odd} {LAST}")
    with closing(Database(tmp_path / "a.db", Notes(), tmp_path)) as db:
        notes = as_rows(batch.values() for batch in db.scan("t", {"note": text("note")}))
        assert notes == [*db.rows("SELECT note FROM t")[:-1], (expected,)]


LAST = "WHERE id = (SELECT max(id) FROM t)"


@pytest.mark.parametrize(
    "oddity",
    [
        f"UPDATE t SET note = printf('%.2000c', 'x') {LAST}",
        f"UPDATE t SET id = -5 {LAST}",
        f"UPDATE t SET instant = '12' {LAST}",
        f"UPDATE t SET instant = NULL {LAST}",
        f"ALTER TABLE t ADD COLUMN depth; UPDATE t SET depth = 1 {LAST.replace('=', '!=')}",
        "CREATE TABLE u (id INTEGER PRIMARY KEY, whole, mixed, instant) WITHOUT ROWID; "
        "INSERT INTO u SELECT id, whole, mixed, instant FROM t; DROP TABLE t; "
        "ALTER TABLE u RENAME TO t",
        "PRAGMA page_size = 65536; VACUUM",
    ],
)
def test_a_scan_goes_on_where_the_decoder_gives_up(tmp_path, oddity):
    expected = write(tmp_path / "a.db", afterwards=oddity)
    with pytest.raises(UnusualPagesError):
        with closing(Database(tmp_path / "a.db", Notes(), tmp_path)) as db:
            table = StoredTable(db.path, db.root_page("t"), len(db.columns("t")))
        list(decode_table(table, [Wanted(table.width - 1, Encoding.INSTANT_AS_TEXT)]))
    assert scan(tmp_path / "a.db") == expected


@pytest.mark.parametrize("column", ["whole", "mixed", "instant"])
def test_text_among_numbers_is_null_and_reported(tmp_path, column):
    expected = write(tmp_path / "a.db", afterwards=f"UPDATE t SET {column} = '12 apples' {LAST}")
    last = dict(zip(FIELDS, expected.pop(), strict=True)) | {column: None}
    notes = Notes()
    assert scan(tmp_path / "a.db", notes) == [*expected, tuple(last.values())]
    assert [problem.message for problem in notes.problems] == [
        f"a.db: t.{column} has text in 1 of its rows, now NULL"
    ]


@pytest.mark.parametrize("seed", range(20))
def test_a_damaged_page_is_an_error_and_never_a_shorter_table(tmp_path, seed):
    path = tmp_path / "a.db"
    expected = write(path, count=600, afterwards="VACUUM")
    chance, content = random.Random(seed), bytearray(path.read_bytes())
    page = chance.randrange(1, len(content) // 512) * 512
    content[page : page + 512] = chance.randbytes(512) if seed % 2 else bytes(512)
    path.write_bytes(content)
    with pytest.raises(SourceError, match="corrupt"):
        assert len(scan(path)) == len(expected)


@pytest.mark.parametrize("storage", ["", "WITHOUT ROWID"])
def test_a_scan_that_resumes_beside_a_covering_index_gives_each_row_once(tmp_path, storage):
    path, count = tmp_path / "indexed.db", 3000
    expected = [(n, count - n) for n in range(count - 1)] + [(count - 1, None)]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA page_size = 512")
        db.execute(f"CREATE TABLE t (id INTEGER PRIMARY KEY, whole, wide TEXT) {storage}")
        db.executemany("INSERT INTO t VALUES (?, ?, 'padding')", expected)
        db.execute("UPDATE t SET whole = 'N/A' WHERE whole IS NULL")  # stops the page decoder
        db.execute("CREATE INDEX backwards ON t (whole, id)")
    with closing(Database(path, Notes(), tmp_path)) as db:
        batches = db.scan("t", {"id": integer("id"), "whole": integer("whole")})
        assert as_rows(batch.values() for batch in batches) == expected
