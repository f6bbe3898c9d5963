"""A disk that can fail any one operation, and that knows what a power cut would leave of it."""

import errno
import os
import stat
from pathlib import Path


class FaultyDisk:
    """Watches the writes, renames and syncs below a folder, all of which starts out durable.

    A sync makes a file's bytes durable, or a folder's entries. Both are remembered by inode, as a
    filesystem does, so a renamed file whose bytes were never synced comes back empty.
    """

    def __init__(self, root, monkeypatch):
        self.root, self.operations = root, []
        self.fail_at = None  # the position of the operation that fails
        self.before = lambda: None  # called before each operation
        self._durable, self._open = {}, []
        for path in (root, *root.rglob("*")):
            self._remember(path)
        fsync, replace, open_path = os.fsync, os.replace, Path.open

        def watched_fsync(descriptor):
            path = Path(os.readlink(f"/proc/self/fd/{descriptor}"))
            if self._attempt("fsync", path):
                self._remember(path)
            else:
                fsync(descriptor)

        def watched_replace(old, new):
            self._attempt("rename", Path(new))
            replace(old, new)

        def watched_open(path, mode="r", *arguments, **options):
            file = open_path(path, mode, *arguments, **options)
            if "w" in mode:
                try:
                    self._attempt("write", path)
                except OSError:
                    file.write(b"{half")
                    file.close()
                    raise
            return file

        monkeypatch.setattr(os, "fsync", watched_fsync)
        monkeypatch.setattr(os, "replace", watched_replace)
        monkeypatch.setattr(Path, "open", watched_open)

    def _attempt(self, kind, path):
        if not path.is_relative_to(self.root):
            return False
        self.before()
        self.operations.append((kind, path))
        if len(self.operations) - 1 == self.fail_at:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return True

    def _remember(self, path):
        if path.is_dir():
            self._durable[self._inode(path)] = {p.name: self._inode(p) for p in path.iterdir()}
        else:
            self._durable[self._inode(path)] = path.read_bytes()

    def _inode(self, path):
        self._open.append(os.open(path, os.O_RDONLY))  # or its number could be given out again
        status = os.fstat(self._open[-1])
        if (status.st_ino, stat.S_ISDIR(status.st_mode)) in self._durable:
            os.close(self._open.pop())
        self._durable.setdefault((status.st_ino, path.is_dir()), {} if path.is_dir() else b"")
        return status.st_ino, path.is_dir()

    def after_power_cut(self, keeps_top_entries=False):
        """Give what survives, as nested dictionaries.

        A filesystem may also write some changes early. The worst is for that to be the renames in
        the top folder, which are the ones that commit.
        """
        top = self._durable[self._inode(self.root)]
        if keeps_top_entries:
            top = {path.name: self._inode(path) for path in self.root.iterdir()}
        return self._tree(top)

    def _tree(self, content):
        if isinstance(content, bytes):
            return content
        return {name: self._tree(self._durable[inode]) for name, inode in content.items()}

    def close(self):
        for descriptor in self._open:
            os.close(descriptor)


def write_tree(path, tree):
    if isinstance(tree, bytes):
        path.write_bytes(tree)
    else:
        path.mkdir()
        for name, content in tree.items():
            write_tree(path / name, content)
