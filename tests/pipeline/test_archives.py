"""A zipped job gives what its folder gives, and nothing is written outside scratch."""

import io
import os
import shutil
import tarfile
import zipfile

import pytest
from support import files_in, load, outcomes, ranks_of, rows

from rankhouse import RankhouseError
from rankhouse.flows.pipeline import maintenance
from rankhouse.sources.io import limits

KERNELS = "SELECT * EXCLUDE (capture) FROM kernel_details ORDER BY rank, kernel_id"


def test_archives_give_the_folders_tables_and_are_read_once(job, tmp_path):
    load(job, tmp_path / "plain")
    with_top_folder = shutil.make_archive(tmp_path / "other name", "zip", job.parent)
    without = shutil.make_archive(tmp_path / "job", "gztar", job)
    for number, archive in enumerate((with_top_folder, without)):
        warehouse = tmp_path / f"warehouse{number}"
        load(archive, warehouse)
        assert rows(warehouse, KERNELS) == rows(tmp_path / "plain", KERNELS)
        assert all(
            path.startswith(archive) for (path,) in rows(warehouse, "SELECT path FROM captures")
        )
        assert not (warehouse / "scratch").exists()
        assert outcomes(load(archive, warehouse)) == ["unchanged"] * 3


def test_a_member_cannot_leave_the_scratch_folder(tmp_path, warehouse):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../../../../escaped", "x")
    with pytest.raises(RankhouseError, match=r"a\.zip: .* leads outside"):
        load(tmp_path / "a.zip", warehouse)
    assert not list(tmp_path.rglob("escaped"))


def test_links_are_not_unpacked(job, tmp_path, warehouse):
    (outside := tmp_path / "outside").mkdir()
    link, through = tarfile.TarInfo("link"), tarfile.TarInfo("link/file")
    link.type, link.linkname = tarfile.SYMTYPE, str(outside)
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.addfile(link)
        archive.addfile(through, io.BytesIO())
        archive.add(job, "job")
    result = load(tmp_path / "a.tar.gz", warehouse)
    assert (len(result.loaded), files_in(outside)) == (3, {})
    assert "links were not unpacked" in result.problems[0].message


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_cut_off_or_oversized_archive_is_refused(job, tmp_path, warehouse, monkeypatch, kind):
    archive = tmp_path / shutil.make_archive(tmp_path / "job", kind, job)
    with monkeypatch.context() as patch, pytest.raises(RankhouseError, match="more than the limit"):
        patch.setattr(limits, "UNPACKED_BYTES", 100_000)
        load(archive, warehouse)
    archive.write_bytes(archive.read_bytes()[:20_000])
    with pytest.raises(RankhouseError, match="damaged or cut off"):
        load(archive, warehouse)
    assert not (warehouse / "scratch").exists()


def test_a_job_dropped_from_an_archive_comes_back(job, tmp_path, warehouse):
    (job.parent / "other").mkdir()
    shutil.move(ranks_of(job)[0], job.parent / "other")
    archive = shutil.make_archive(tmp_path / "both", "zip", job.parent)
    load(archive, warehouse)
    maintenance.drop(warehouse, "other")
    assert outcomes(load(archive, warehouse)) == ["unchanged", "unchanged", "loaded"]


def test_bad_archives_do_not_stop_the_folders_beside_them(job, tmp_path, warehouse):
    (damaged := tmp_path / os.fsdecode(b"\xb2\xe2.zip")).write_text("not a zip")
    with zipfile.ZipFile(tmp_path / "long.zip", "w") as archive:
        archive.writestr("长" * 100 + "/file", "x")
    result = load([job, damaged, tmp_path / "long.zip"], warehouse)
    assert (len(result.loaded), result.ok) == (3, False)
    assert rows(warehouse, "SELECT count(*) FROM problems WHERE message LIKE '%.zip: %'") == [(2,)]
