"""Compute derived tables, each as soon as those that it reads are there and a thread is free."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from importlib import import_module
from pathlib import Path

import pyarrow as pa

from rankhouse.schemas import TABLES
from rankhouse.sources.io.duck import true_errors
from rankhouse.transforms.engine.advisor import apply_rules
from rankhouse.transforms.engine.definitions import ROOT, definitions, inputs_of, is_stored
from rankhouse.transforms.engine.graph import Graph
from rankhouse.transforms.engine.session import CAPTURE_ORDER, Session
from rankhouse.transforms.engine.storing import store_parts, store_query


def derive(session: Session, tables: Collection[str], folder: Path) -> dict[str, Path]:
    """Write the tables into `folder`, and return the files of those that have rows.

    Helper tables are dropped after their last use, so a session can do this only once.
    """
    graph = Graph(session.settings)
    paths = {name: folder / f"{name}.parquet" for name in graph.in_order(tables)}
    session.need([CAPTURE_ORDER])

    def make(name: str) -> None:
        session.need(graph.inputs(name))
        if name not in paths:
            session.create(name)
        elif (own := _made_together(name, paths))[0] == name:
            _compute(session, {each: paths[each] for each in own})
            for each in own:
                session.read_from(TABLES[each], paths[each] if paths[each].exists() else None)

    reads = _steps(session, graph, paths)
    unfinished = dict(reads)
    for name in _run(reads, make, session.threads):
        del unfinished[name]
        for helper in reads[name].difference(paths, *unfinished.values()):
            session.drop(helper)
    return {name: path for name, path in paths.items() if path.exists()}


def _made_together(name: str, tables: Collection[str]) -> list[str]:
    """List the tables that one pass makes along with this one. The first stands for that pass."""
    makes = definitions()[name].makes if name in definitions() else (name,)
    return [each for each in makes if each in tables]


def _steps(session: Session, graph: Graph, tables: Collection[str]) -> dict[str, set[str]]:
    """Return the tables and the helper tables to make, in order, each with those that it reads."""
    reads: dict[str, set[str]] = {}

    def find(names: Iterable[str]) -> set[str]:
        found = set()
        for name in names:
            if name in tables:
                found.add(name)
            elif not (is_stored(name) or session.has(name)):
                if not definitions()[name].is_helper_table:
                    found |= find(inputs_of(name))
                    continue
                if name not in reads:
                    reads[name] = find(inputs_of(name))
                found.add(name)
        return found

    for name in tables:
        first = _made_together(name, tables)[0]
        if first not in reads:
            reads[first] = find(graph.inputs(first))
        reads.setdefault(name, {first})
    return reads


def _run(reads: Mapping[str, set[str]], make: Callable[[str], None], threads: int) -> Iterator[str]:
    """Make each step after those that it reads, the earliest first. Yield each as it ends."""
    if threads == 1:
        for name in reads:
            make(name)
            yield name
        return
    waiting, done = list(reads), set[str]()
    running: dict[Future[None], str] = {}
    with ThreadPoolExecutor(threads) as pool:
        while waiting or running:
            for name in [name for name in waiting if reads[name] <= done][: threads - len(running)]:
                waiting.remove(name)
                running[pool.submit(make, name)] = name
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                done.add(name := running.pop(future))
                yield name


def _compute(session: Session, paths: Mapping[str, Path]) -> None:
    name = next(iter(paths))
    if not (definition := definitions().get(name)):
        results = apply_rules(session, TABLES[name])
        store_query(session, TABLES[name], session.query_for(results), paths[name])
    elif definition.path.suffix == ".sql":
        store_query(session, TABLES[name], definition.text, paths[name])
    else:
        dotted = ".".join(definition.path.relative_to(ROOT).with_suffix("").parts)
        module = import_module(f"rankhouse.transforms.{dotted}")
        inputs = {
            each: session if each == "session" else session.relation(each)
            for each in definition.uses
        }
        parts = module.compute(**inputs)
        if definition.makes == (name,):
            parts = ((name, part) for part in parts)
        with true_errors():
            store_parts(session, parts, paths, getattr(module, "IN_ORDER", ()))
        pa.default_memory_pool().release_unused()  # DuckDB has an allocator of its own
