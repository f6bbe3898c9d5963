"""Find out whose capture this is and how it was taken: rank, device, host, chip and versions."""

from rankhouse.sources.ascend.info_files import read_info_files
from rankhouse.sources.ascend.metadata import take_database_metadata
from rankhouse.sources.ascend.open_files import OpenFiles
from rankhouse.sources.ascend.roles import DEVICE_FORMS, OTHER_FORMS, Role, is_one_of_several
from rankhouse.sources.ascend.text.devices import peek_device
from rankhouse.sources.ascend.unified.devices import devices_of
from rankhouse.sources.format import Reading
from rankhouse.sources.io.errors import SourceError
from rankhouse.sources.io.values import as_number, as_text

_UNIFIED_TABLES = ("TASK", "CANN_API", "PYTORCH_API", "COMMUNICATION_OP", "STRING_IDS")


def identify(reading: Reading) -> OpenFiles:
    files, source = OpenFiles(reading), reading.source
    forms = DEVICE_FORMS | OTHER_FORMS
    files.facts.format = next((forms[role] for role in forms if source.has(role)), None)
    read_info_files(files)
    if source.has(Role.PROFILER_DB, Role.MSPROF_DB):
        _from_database(files)
        take_database_metadata(files)
    if source.has(Role.CLUSTER_RANK_DB):
        _from_cluster_import(files)
    if files.facts.framework is None and source.has(Role.TRACE):
        files.facts.framework = files.trace.framework()
    if files.facts.device_id is None:
        files.facts.device_id = _device_in_results(files)
    return files


def _from_database(files: OpenFiles) -> None:
    db, facts = files.unified, files.facts
    if not any(map(db.has, _UNIFIED_TABLES)):
        raise SourceError(db.path, f"has none of the tables {', '.join(_UNIFIED_TABLES)}")
    _rank_and_device(files)
    for (name,) in db.select("NPU_INFO", "name", tail="LIMIT 1"):
        facts.offer(chip=as_text(name))
    for uid, name in db.select("HOST_INFO", "hostUid", "hostName", tail="LIMIT 1"):
        # msprof writes 0 when it could not work one out, and then every host would share it.
        is_msprofs = facts.framework == "mindspore" or not files.source.has(Role.PROFILER_DB)
        is_unknown = str(uid) == "0" and is_msprofs
        facts.offer(host=as_text(name), host_id=None if is_unknown else as_text(uid))
    for start, end in db.select("SESSION_TIME_INFO", "startTimeNs", "endTimeNs"):
        facts.offer(session_start_ns=as_number(start), session_end_ns=as_number(end))
    facts.offer(framework="pytorch" if db.has("PYTORCH_API") else None)


def _rank_and_device(files: OpenFiles) -> None:
    db, facts = files.unified, files.facts
    facts.offer(device_id=db.device)
    devices, reads_all_devices = devices_of(db), files.source.device_id is None
    pairs = db.select("RANK_DEVICE_MAP", "rankId", "deviceId")
    for rank, device in (map(as_number, pair) for pair in pairs):
        if facts.device_id is None:
            is_own = rank is not None and rank == facts.rank
        else:
            is_own = device == facts.device_id
        if is_own or (len(pairs) == 1 and (len(devices) < 2 or reads_all_devices)):
            if rank is not None and is_one_of_several(files.source):
                facts.rank = rank  # the file names give only one rank for the whole process
            files.offer_rank(rank, db.path)
            facts.offer(device_id=device)
            break
    facts.offer(device_id=devices[0] if devices else None)


def _from_cluster_import(files: OpenFiles) -> None:
    db, own_name = files.database(Role.CLUSTER_RANK_DB), "/".join(files.source.folder.parts[-2:])
    for rank, name in db.select("ClusterRank", "rank_id", "dir_name"):
        if str(name).replace("\\", "/").endswith(own_name):
            files.offer_rank(as_number(rank), db.path)
            files.facts.offer(cluster_import=files.source.shown(str(db.path.parent.parent)))


def _device_in_results(files: OpenFiles) -> int | None:
    if files.source.has(Role.ANALYSIS_DB):
        db = files.database(Role.ANALYSIS_DB)
        for (device,) in db.select("StepTraceTime", "deviceId", tail="LIMIT 1"):
            if isinstance(device, int) and device >= 0:
                return device
    # MindSpore writes its rank where memory_record.csv should name the device.
    records = () if files.facts.framework == "mindspore" else (Role.MEMORY_CSV,)
    for role in (Role.STEP_CSV, Role.KERNEL_CSV, *records, Role.MODULE_MEMORY_CSV):
        if (path := files.source.file(role)) and (device := peek_device(path)) is not None:
            return device
    return files.trace.device if files.source.has(Role.TRACE) else None
