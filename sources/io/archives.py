"""Unpack a .zip or .tar.gz into a scratch folder, and write nowhere else."""

import gzip
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from rankhouse.schemas.errors import DISK_FULL
from rankhouse.sources.io import limits
from rankhouse.sources.io.decoding import guess_encoding
from rankhouse.sources.io.errors import LimitError, SourceError

SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar")
_DAMAGE = (
    EOFError,
    NotImplementedError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800
_Member = tuple[str, int, IO[bytes] | None]  # name, size and content; None for a link or device


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and path.is_file()


def archive_stem(path: Path) -> str:
    suffix = next(suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix))
    return path.name[: -len(suffix)] or path.name


def unpack(archive: Path, folder: Path) -> list[str]:
    """Unpack into a new folder, and return the names of the links, which are left out."""
    try:
        return _write_members(archive, folder)
    except _DAMAGE as error:
        cause = f"the archive is damaged or cut off ({error}). Copy it again"
        raise SourceError(archive, cause) from error
    except OSError as error:
        if error.errno in DISK_FULL:
            raise
        raise SourceError(archive, f"cannot be unpacked: {error.strerror or error}") from error


def _write_members(archive: Path, folder: Path) -> list[str]:
    """Write regular files only: with no links on disk, no name can lead out of the folder."""
    folder.mkdir(parents=True)
    total, skipped = 0, []
    members = _zip_members if archive.name.lower().endswith(".zip") else _tar_members
    for count, (name, size, content) in enumerate(members(archive), start=1):
        total += size  # both formats stop reading a member at its declared size
        if total > limits.UNPACKED_BYTES or count > limits.UNPACKED_FILES:
            raise LimitError(
                archive,
                f"unpacks to more than the limit of {limits.UNPACKED_BYTES / 2**30:g} GiB or "
                f"{limits.UNPACKED_FILES:,} files. Unpack it yourself and ingest the folder",
            )
        parts = PurePosixPath(name.replace("\\", "/").lstrip("/")).parts
        if ".." in parts or not 0 < len(parts) <= limits.FOLDER_DEPTH:
            cause = f"the member {name!r} leads outside the archive, or is nested too deep"
            raise SourceError(archive, cause)
        if content is None:
            skipped.append(name)
            continue
        target = folder.joinpath(*parts)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with content, target.open("wb") as copy:
                shutil.copyfileobj(content, copy)
        except (FileExistsError, IsADirectoryError, NotADirectoryError) as error:
            raise SourceError(archive, f"{name!r} is both a file and a folder") from error
    return skipped


def _zip_members(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as opened:
        for member in opened.infolist():
            if member.flag_bits & _ZIP_ENCRYPTED:
                raise SourceError(archive, "is encrypted. Unpack it and ingest the folder")
            if not member.is_dir():
                is_link = stat.S_ISLNK(member.external_attr >> 16)
                yield _zip_name(member), member.file_size, None if is_link else opened.open(member)


def _zip_name(member: zipfile.ZipInfo) -> str:
    """Decode a name. Chinese Windows stores GBK, and some tools store UTF-8 without saying so."""
    if member.flag_bits & _ZIP_UTF8:
        return member.filename
    raw = member.orig_filename.encode("cp437")
    return raw.decode(guess_encoding(raw + b"/"), errors="replace")


def _tar_members(archive: Path) -> Iterator[_Member]:
    with tarfile.open(archive) as opened:
        for member in opened:
            if not member.isdir():
                content = opened.extractfile(member) if member.isfile() else None
                yield member.name, member.size, content
