"""Streaming gives what parsing the whole file gives, wherever its chunks end."""

import json
import random

import pytest

from rankhouse.sources.io import decoding
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.json_stream import nested_values
from rankhouse.sources.io.jsonfile import load_json

CONTENT = {
    "step1": {
        "p2p": {},
        "collective": {f"op{n}@g": {"t": [n * 1.5e-7, 'a"}é']} for n in range(40)},
    },
    "step2": {"collective": {"number": 123456789.25, "none": None}, "odd": [1, {"x": 2}]},
    "flag": True,
}


@pytest.fixture(params=[7, 64, 1000, 10**6], autouse=True)
def chunk_bytes(request, monkeypatch):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", request.param)


def streamed(path):
    whole = {}
    for keys, value in nested_values(path, 3, 10**9):
        parent = whole
        for key in ("file", *keys)[:-1]:
            parent = parent[key]
        parent[("file", *keys)[-1]] = value
    return whole["file"]


@pytest.mark.parametrize("indent", [None, 2])
def test_the_values_make_up_the_file(tmp_path, indent):
    (tmp_path / "a.json").write_text(json.dumps(CONTENT, indent=indent))
    assert streamed(tmp_path / "a.json") == CONTENT


def outcome(read, path):
    try:
        return read(path)
    except SourceError as error:
        return error.cause.partition(", found")[0]  # a chunk may end within the quoted text


@pytest.mark.parametrize("indent", [None, 2])
def test_a_damaged_file_is_refused_at_the_same_line_and_column(tmp_path, indent):
    chance, path, text = random.Random(1), tmp_path / "a.json", json.dumps(CONTENT, indent=indent)
    for _ in range(60):
        place = chance.randrange(len(text))
        path.write_text(text[:place] + chance.choice(["", "#" + text[place:], "}" + text[place:]]))
        assert outcome(streamed, path) == outcome(lambda own: load_json(own, 10**9), path)


def test_a_key_with_two_values_is_refused_and_a_mere_repeat_counts_once(tmp_path):
    (tmp_path / "a.json").write_text('{"s": {"k": {"op": [1], "op": [1]}}}')
    assert [keys for keys, _ in nested_values(tmp_path / "a.json", 3, 100)][3:] == [
        ("s", "k", "op")
    ]
    (tmp_path / "a.json").write_text('{"s": {"k": {"op": [1], "op": [2]}}}')
    with pytest.raises(SourceError, match="gives the key 'op' two values"):
        streamed(tmp_path / "a.json")
