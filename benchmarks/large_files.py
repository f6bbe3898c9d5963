"""Grow the files of a capture that a reader might be tempted to hold whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

_STRING_TABLE_BYTES = 578 * 10**6
_COMMUNICATION_BYTES = 400 * 10**6
_FIRST_ID = 10**9


def add_strings(job: Path, grown: Path, *, are_used: bool) -> None:
    """Add a different long text for each framework call."""
    shutil.copytree(job, grown)
    with closing(sqlite3.connect(next(grown.glob("*/*/ascend_*.db")))) as db, db:
        ((calls,),) = db.execute("SELECT count(*) FROM PYTORCH_API")
        db.execute(
            "INSERT INTO STRING_IDS "
            "SELECT ? + rowid, rowid || replace(hex(zeroblob(?)), '00', ',64') FROM PYTORCH_API",
            (_FIRST_ID, _STRING_TABLE_BYTES // calls // 3),
        )
        if are_used:
            db.execute("UPDATE PYTORCH_API SET inputShapes = ? + rowid", (_FIRST_ID,))


def repeat_communication(job: Path, grown: Path) -> None:
    """Keep one rank, and repeat the ops of its first step under new names."""
    rank = min(path for path in job.iterdir() if path.is_dir())
    (path,) = shutil.copytree(rank, grown / rank.name).glob("*/communication.json")
    label, step = next(iter(json.loads(path.read_text()).items()))
    ops = [(key, json.dumps(op)) for key, op in step["collective"].items() if "Total" not in key]
    with path.open("w") as file:
        file.write(f'{{"{label}": {{"collective": {{')
        for copy in count():
            members = (f'"{key.replace("@", f"{copy}@")}": {op}' for key, op in ops)
            file.write(", " * bool(copy) + ", ".join(members))
            if file.tell() >= _COMMUNICATION_BYTES:
                break
        file.write("}}}")
