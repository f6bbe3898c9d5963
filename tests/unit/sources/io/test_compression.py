"""Files that were gzipped in place."""

import gzip

import pytest

from rankhouse.sources.io.decoding import read_text
from rankhouse.sources.io.errors import LimitError, SourceError

TEXT = "".join(f"算子,{number}\n" for number in range(2000))
PACKED = gzip.compress(TEXT.encode())


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_gzipped_text_is_read_whatever_its_name(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(gzip.compress(TEXT.encode(encoding)))
    assert read_text(tmp_path / name, 10**6) == TEXT


@pytest.mark.parametrize(
    ("content", "cause"),
    [(PACKED[:500], "cut off"), (PACKED[:-3], "cut off"), (PACKED[:-8] + bytes(8), "damaged")],
    ids=["middle", "trailer", "checksum"],
)
def test_a_bad_gzip_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "a.csv.gz").write_bytes(content)
    with pytest.raises(SourceError, match=f"a.csv.gz: the gzip data is {cause}"):
        read_text(tmp_path / "a.csv.gz", 10**6)


def test_a_limit_applies_to_the_unpacked_size(tmp_path):
    (tmp_path / "a.json.gz").write_bytes(PACKED)
    with pytest.raises(LimitError, match="unpacks to more than"):
        read_text(tmp_path / "a.json.gz", len(PACKED) + 1)
