"""The timeline for Perfetto, read back as Perfetto reads it."""

import gzip
import json
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from random import Random

import pytest
from support import SMALL, cli, load, rows

import rankhouse
from rankhouse.exports import timeline
from rankhouse.synthetic import write_cluster
from rankhouse.timeline.lanes import Lanes

SKEWED = replace(
    SMALL, ranks=6, steps=4, ranks_per_host=2, clock_skew_ns=50_000_000, slow_compute={4: 1.5}
)


class Trace:
    def __init__(self, path):
        whole = json.loads(
            gzip.decompress(path.read_bytes()), parse_float=lambda us: Decimal(us) * 1000
        )
        self.events, self.about = whole["traceEvents"], whole["otherData"]
        self.slices = self.of("X")

    def of(self, phase):
        return [event for event in self.events if event["ph"] == phase]

    def around(self, point):
        (own,) = [
            each
            for each in self.slices
            if each["tid"] == point["tid"] and each["ts"] < point["ts"] < each["ts"] + each["dur"]
        ]
        return own


def exported(warehouse, job, folder, **options):
    with closing(rankhouse.connect(warehouse)) as db:
        return Trace(timeline.export_timeline(db, job, 1, folder, say=print, **options))


def assert_nested(spans):
    ends = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        ends = [each for each in ends if each > start]
        assert not ends or end <= ends[-1]
        ends.append(end)


@pytest.fixture(scope="module")
def skewed(tmp_path_factory):
    root = tmp_path_factory.mktemp("timeline")
    write_cluster(root / "job", SKEWED)
    load(root / "job", root / "wh")
    return root / "wh"


@pytest.mark.parametrize("job", ["db-level1", "text-level1", "qwen3"])
def test_nothing_of_a_real_capture_is_rounded_or_dropped(real_warehouse, tmp_path, job):
    trace = exported(real_warehouse, job, tmp_path)
    origin_ns = int(trace.about["origin_ns"])
    found = Counter((e["pid"] - 1, e["name"], e["ts"] + origin_ns, e["dur"]) for e in trace.slices)
    for table in ("kernel_details", "communication_ops", "host_calls", "framework_calls"):
        sql = f"""
            SELECT rank, name, start_ns - coalesce(offset_ns, 0), duration_ns
            FROM {table} LEFT JOIN clock_offsets USING (job, run, rank) WHERE job = ?"""
        assert Counter(rows(real_warehouse, sql, job)) <= found, table
    tracks = defaultdict(list)
    for each in trace.slices:
        tracks[each["tid"]].append((each["ts"], each["ts"] + each["dur"]))
    for spans in tracks.values():
        assert_nested(spans)
    sql = "SELECT count(*) FROM memory_records WHERE job = ?"
    assert rows(real_warehouse, sql, job) == [(len(trace.of("C")),)]


def test_lanes_hold_any_slices_without_a_partial_overlap():
    random, lanes, placed = Random(0), Lanes(), defaultdict(list)
    starts = (random.randrange(1000) for _ in range(2000))
    spans = [(start, start + random.randrange(30)) for start in starts]
    for span in sorted(spans, key=lambda span: (span[0], -span[1])):
        placed[lanes.place(*span)].append(span)
    for own in placed.values():
        assert_nested(own)


def test_ranks_share_a_clock_and_arrows_lead_from_the_slow_one(skewed, tmp_path):
    trace = exported(skewed, "job", tmp_path)
    ends = defaultdict(list)
    for op in (each for each in trace.slices if each["cat"] == "communication"):
        ends[op["name"]].append(op["ts"] + op["dur"])
    assert max(max(own) - min(own) for own in ends.values()) < 100_000  # the clocks are 50 ms apart
    arrows = [
        tuple(map(trace.around, pair)) for pair in zip(trace.of("s"), trace.of("f"), strict=True)
    ]
    assert all(source["name"] == target["name"] for source, target in arrows)
    assert Counter(source["pid"] - 1 for source, _ in arrows).most_common(1)[0][0] == 4
    path = [each for each in trace.slices if each["cat"] == "critical_path"]
    assert rows(skewed, "SELECT sum(replayed_ns) FROM replays") == [(sum(e["dur"] for e in path),)]


def test_a_big_run_is_cut_to_its_telling_ranks_and_steps(skewed, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(timeline, "MOST_EVENTS", 10)
    trace = exported(skewed, "job", tmp_path)
    kernels = [each for each in trace.slices if each["cat"] == "compute"]
    ranks, steps = {e["pid"] - 1 for e in kernels}, {e["args"]["step"] for e in kernels}
    assert (len(ranks), 4 in ranks, len(steps)) == (2, True, 2)
    assert rows(skewed, "SELECT arg_max(step, observed_ns) FROM replays")[0][0] in steps
    assert " of the 6 loaded, in steps " in trace.about["holds"] in capsys.readouterr().out
    whole = exported(skewed, "job", tmp_path, whole=True)
    assert whole.about["holds"] == "all ranks, in all steps"


def test_the_command_takes_the_job_anywhere_and_refuses_an_unknown_step(skewed, tmp_path):
    done = cli(
        "-w", skewed, "export", "timeline", "-o", tmp_path, "job@1", "--rank=1,4", "--step=11"
    )
    (path,) = tmp_path.iterdir()
    assert (done.returncode, done.stdout.strip()) == (0, str(path))
    kernels = [each for each in Trace(path).slices if each["cat"] == "compute"]
    sql = "SELECT count_if(kind = 'compute') FROM kernel_details WHERE rank IN (1, 4) AND step = 11"
    assert rows(skewed, sql) == [(len(kernels),)]
    refused = cli("export", "timeline", "--job", "job", "--step", 99, "-o", tmp_path, "-w", skewed)
    assert refused.returncode == 1 and "no step 99" in refused.stderr
