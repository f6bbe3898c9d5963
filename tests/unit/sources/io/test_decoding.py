"""Text is read in its own encoding, or refused. It never turns into other characters."""

import pytest

from rankhouse.sources.io import decoding
from rankhouse.sources.io.errors import SourceError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("text", ["Name,Dur\n1,层", "Name,Dur\n矩阵,1\n2,😀"])
def test_a_chunk_may_end_anywhere(tmp_path, monkeypatch, encoding, text):
    (path := tmp_path / "file").write_bytes(text.encode(encoding))
    for size in range(8, 40):
        monkeypatch.setattr(decoding, "CHUNK_BYTES", size)
        assert decoding.read_text(path, 100) == text, size


def test_a_byte_order_mark_counts_whatever_follows_it(tmp_path):
    (path := tmp_path / "file").write_bytes("😀 Name,Dur\n".encode("utf-16"))
    assert decoding.read_text(path, 100) == "😀 Name,Dur\n"


@pytest.mark.parametrize("start", ["矩阵", "\ufeff"])
def test_damaged_utf8_is_not_taken_for_gbk(tmp_path, start):
    (path := tmp_path / "file").write_bytes(f"{start} Name\n".encode() + b"\xe1clnn\n")
    with pytest.raises(SourceError, match="line 2 is not UTF-8"):
        decoding.read_text(path, 100)
