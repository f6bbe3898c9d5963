"""`hccl_single_device.db`: communication ops and their pieces, on the monotonic clock.

Up to msprof 26.0 a piece names its op, and the op lasts as long as its pieces on the main stream.
Later releases time the op itself, and a piece has its id. The `Kfc` tables are the AI CPU's.
"""

import pyarrow as pa
import pyarrow.compute as pc

from rankhouse.schemas import raw
from rankhouse.sources.ascend.columns import as_id, translate
from rankhouse.sources.ascend.names import group_hash
from rankhouse.sources.ascend.open_files import OpenFiles
from rankhouse.sources.ascend.roles import Role
from rankhouse.sources.batches import Batch, Batches, Columns, checked_duration, null_where
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.sqlite.scan import Database, integer, text

_OPS, _CPU_OPS, _CPU_PIECES = "HCCLOpSingleDevice", "KfcOP", "KfcTask"
_PIECES = ("HCCLTaskSingleDevice", "HCCLSingleDevice")
_OP_TEXTS = {"op_type": "op_type", "algorithm": "alg_type", "data_type": "data_type"}
_OP_IDS = {"model_id": "model_id", "connection_id": "connection_id", "group_size": "rank_size"}
_OP_FIELDS = {
    "op_key": integer("op_key"),
    "name": text("op_name", required=True),
    "group": text("group_name"),
    "start": integer("start", scale=1, required=True),
    "end": integer("end", scale=1, required=True),
    **{name: integer(name) for name in ("count", "relay", "retry")},
    **{key: text(name) for key, name in _OP_TEXTS.items()},
    **{key: integer(name) for key, name in _OP_IDS.items()},
}
_PIECE_TEXTS = {"piece_type": "hccl_name", "transport": "transport_type", "link_type": "link_type"}
_PIECE_IDS = {"plane_id": "plane_id", "src_position": "local_rank", "dst_position": "remote_rank"}
_PIECE_FIELDS = {
    "op_key": integer("op_key"),
    "start": integer("timestamp", scale=1, required=True),
    "duration": integer("duration", scale=1, required=True),
    "size": integer("size", scale=1),
    **{key: text(name) for key, name in _PIECE_TEXTS.items()},
    **{key: integer(name) for key, name in _PIECE_IDS.items()},
}
# The whole part stays an integer, since it can exceed what a double holds exactly.
_PIECE_END = (
    "CAST(timestamp AS INTEGER) "
    "+ CAST(round(timestamp - CAST(timestamp AS INTEGER) + duration) AS INTEGER)"
)


def has_ops(files: OpenFiles) -> bool:
    return any(files.has_rows(Role.HCCL_DB, table) for table in (*_PIECES, _OPS, _CPU_OPS))


def read_ops(files: OpenFiles) -> Batches:
    db, group_names = files.database(Role.HCCL_DB), _group_names(files)
    for table, query in _op_queries(db).items():
        for rows in db.scan(table, _OP_FIELDS, source=f"({query} ORDER BY op_key LIMIT -1)"):
            yield Batch(
                raw.COMMUNICATION_OPS,
                _span(files, rows, pc.subtract(rows["end"], rows["start"]), table),
                {name: translate(rows[name], str) for name in ("name", *_OP_TEXTS)},
                {name: as_id(rows[name]) for name in _OP_IDS},
                op_key=rows["op_key"],
                group_name=translate(rows["group"], lambda key: group_names.get(key, key)),
                group_hash=translate(translate(rows["group"], str), group_hash),
                element_count=null_where(rows["count"], pc.less(rows["count"], 0)),
                relay=pc.greater(rows["relay"], 0),
                retry=pc.greater(rows["retry"], 0),
            )


def read_pieces(files: OpenFiles) -> Batches:
    db = files.database(Role.HCCL_DB)
    if _ops_are_timed(db):
        own, theirs = ("op_id", "iter_id"), ("connection_id", "iter_id")
    else:
        own = theirs = ("op_name", "group_name")
    keys = " UNION ALL ".join(
        f"SELECT op_key, {theirs[0]} AS one, {theirs[1]} AS other FROM ({query})"
        for query in _op_queries(db).values()
    )
    for table in (*_PIECES, _CPU_PIECES):
        source = f"""(
            SELECT piece.*, op_key FROM {table} AS piece
            LEFT JOIN (SELECT min(op_key) AS op_key, one, other FROM ({keys}) GROUP BY one, other)
                ON one = {own[0]} AND other IS {own[1]}
            WHERE {_is_collective(db, table)} ORDER BY piece.rowid LIMIT -1
        )"""
        for rows in db.scan(table, _PIECE_FIELDS, source=source):
            if rows["op_key"].null_count:
                files.notes.doubt(db.path, f"some pieces in {table} belong to no op")
            yield Batch(
                raw.COMMUNICATION_PIECES,
                _span(files, rows, rows["duration"], table),
                {name: translate(rows[name], str) for name in _PIECE_TEXTS},
                {name: as_id(rows[name]) for name in _PIECE_IDS},
                op_key=rows["op_key"],
                size_bytes=null_where(rows["size"], pc.less(rows["size"], 0)),
            )


def _ops_are_timed(db: Database) -> bool:
    return any("start" in db.columns(table) for table in (_OPS, _CPU_OPS))


def _op_queries(db: Database) -> dict[str, str]:
    """Return the queries that give one row per op, by the table that each reads."""
    if _ops_are_timed(db):
        queries = {_OPS: f"SELECT *, rowid AS op_key FROM {_OPS}"}
        is_new = f"op_name NOT IN (SELECT op_name FROM {_OPS})" if db.has(_OPS) else "true"
        queries[_CPU_OPS] = (
            f"SELECT *, -rowid AS op_key FROM {_CPU_OPS} "
            f"WHERE {_is_collective(db, _CPU_OPS)} AND {is_new}"
        )
        return {table: query for table, query in queries.items() if db.has(table)}

    table = next(filter(db.has_rows, _PIECES), None)
    if table is None:
        raise SourceError(
            db.path, f"lists communication ops, but {_PIECES[0]} has no times for them"
        )
    is_main = "is_master" if "is_master" in db.columns(table) else "true"
    start, end = (
        f"coalesce({pick}(iif({is_main}, {time}, NULL)), {pick}({time}))"
        for pick, time in (("min", "timestamp"), ("max", _PIECE_END))
    )
    spans = f"""
        SELECT min(rowid) AS op_key, op_name, group_name, {start} AS start, {end} AS "end",
            max(connection_id) AS connection_id, max(model_id) AS model_id
        FROM {table} WHERE timestamp > 0 GROUP BY op_name, group_name
    """
    if "connection_id" not in db.columns(_OPS):
        return {table: spans}
    traits = {*_OP_TEXTS.values(), "count", "relay", "retry", "rank_size"} & set(db.columns(_OPS))
    per_launch = f"SELECT {', '.join(['connection_id', *sorted(traits)])} FROM {_OPS} GROUP BY 1"
    return {table: f"SELECT * FROM ({spans}) LEFT JOIN ({per_launch}) USING (connection_id)"}


def _is_collective(db: Database, table: str) -> str:
    """Return the condition that leaves out the transfers inside fused matmul kernels."""
    return "source = 0" if "source" in db.columns(table) else "true"


def _span(files: OpenFiles, rows: Columns, duration: pa.Array, table: str) -> Columns:
    path = files.source.files[Role.HCCL_DB][0]
    if files.monotonic_offset_ns is None:
        raise SourceError(path, "its times cannot be placed: there is no usable start_info file")
    never_ran = pc.less_equal(rows["start"], 0)
    return {
        "start_ns": pc.add(null_where(rows["start"], never_ran), files.monotonic_offset_ns),
        "duration_ns": checked_duration(null_where(duration, never_ran), path, table, files.notes),
    }


def _group_names(files: OpenFiles) -> dict[str, str]:
    """The tables know a group by its hash. The host's table of hashes has the name."""
    if not files.source.has(Role.GE_HASH_DB):
        return {}
    pairs = files.database(Role.GE_HASH_DB).select("GeHashInfo", "hash_key", "hash_value")
    return {str(key): str(name) for key, name in pairs}
