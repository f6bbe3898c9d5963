"""Describe each chart as Plotly data. A chart that would be empty is left out."""

import html
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rankhouse.formatting import STEP_PARTS, duration, percent
from rankhouse.report.facts import Facts, Row

Figure = dict[str, Any]

# After Okabe and Ito, whose colours stay apart for colour-blind readers.
_COLOURS = ("#cf4a26", "#2a6fb0", "#e9a23b", "#2a9d7c", "#c47aa8", "#8cc3e8")
_RED, _BLUE, _ORANGE, _GREEN, _PINK, _SKY = _COLOURS
_GREY, _GRID = "#9aa5b1", "#e8ebef"
PART_COLOURS = dict(zip(STEP_PARTS, (_PINK, _BLUE, _ORANGE, _GREY, _GREEN), strict=True))
MOST_BARS = 32
_MOST_LABELLED_CELLS = 16


def charts(facts: Facts) -> dict[str, Figure]:
    waits = any(rank["wait_caused_ns"] for rank in facts["stragglers"])
    timed_runs = [run for run in facts["history"] if run["step_ns"]]
    drawers: dict[str, tuple[Callable[[list[Row]], Figure], list[Row]]] = {
        "steps": (_steps, facts["rank_steps"]),
        "waits": (_waits, facts["stragglers"] if waits else []),
        "links": (_links, facts["link_cells"]),
        "mfu": (_mfu, facts["rank_mfu"]),
        "fops": (_fops, facts["rank_fops"]),
        "queues": (_queues, facts["queue_depths"]),
        "history": (history_chart, timed_runs if len(timed_runs) > 1 else []),
    }
    figures = {name: draw(rows) for name, (draw, rows) in drawers.items() if rows}
    if facts["run"][0]["unmarked"]:
        for layout in (figures[name]["layout"] for name in ("steps", "waits") if name in figures):
            for title in (layout[axis].get("title") for axis in ("xaxis", "yaxis")):
                if title and title["text"].startswith("ms "):
                    title["text"] = "ms in the capture"
    return figures


def _hover(*lines: str | None) -> str:
    """Join lines into hover text. They are escaped, since Plotly reads tags and %{...}."""
    return "<br>".join(
        html.escape(line, quote=False).replace("%", "&#37;") for line in lines if line
    )


def _figure(traces: list[Figure], height: int, x: Figure, y: Figure, **layout: object) -> Figure:
    axis = {"automargin": True, "gridcolor": _GRID, "zerolinecolor": _GREY}
    return {
        "data": traces,
        "layout": {
            "height": height,
            "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
            "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "color": "#323f4b"},
            "showlegend": len(traces) > 1,
            "legend": {"orientation": "h", "traceorder": "normal", "y": 1, "yanchor": "bottom"},
            "hovermode": "closest",
            "xaxis": axis | x,
            "yaxis": axis | y,
            **layout,
        },
    }


def _titled(text: str, **axis: object) -> Figure:
    return {"title": {"text": text, "standoff": 8, "font": {"size": 12}}, **axis}


def _trace(kind: str, name: str, hover: Sequence[str], **fields: object) -> Figure:
    return {"type": kind, "name": name, "hovertext": hover, "hoverinfo": "text", **fields}


def _rank_label(row: Row) -> str:
    mark = " (vendor)" if row.get("vendor") else ""
    return f"rank {row['rank']}{mark if row.get('profiled', True) else ' (not profiled)'}"


def _per_rank(
    rows: list[Row],
    series: Mapping[str, tuple[str, str]],
    title: str,
    scale: float,
    describe: Callable[[Row, str], str],
    stacked: bool = False,
) -> Figure:
    """Draw bars; or, for many ranks, dots, among which a single odd rank still stands out.

    `series` gives the name and colour of each column to draw.
    """
    as_bars = len(rows) <= MOST_BARS
    labels = [_rank_label(row) for row in rows]
    traces = []
    for column, (name, colour) in series.items():
        values = [None if row[column] is None else round(row[column] * scale, 6) for row in rows]
        hover = [
            _hover(label, row.get("host"), f"{name}: {describe(row, column)}")
            if row[column] is not None
            else ""
            for label, row in zip(labels, rows, strict=True)
        ]
        marker: Figure = {"color": colour}
        if as_bars:
            marker["opacity"] = [0.6 if row.get("vendor") else 1 for row in rows]
            shape = {"orientation": "h", "x": values, "y": labels}
        else:
            marker["symbol"] = ["circle-open" if row.get("vendor") else "circle" for row in rows]
            marker["size"] = 6
            shape = {"mode": "markers", "x": [row["rank"] for row in rows], "y": values}
        traces.append(_trace("bar" if as_bars else "scatter", name, hover, marker=marker, **shape))
    if not as_bars:
        return _figure(
            traces, 360, _titled("rank", zeroline=False), _titled(title, rangemode="tozero")
        )
    row_height = 24 if stacked else 14 + 6 * len(series)
    height = 90 + row_height * max(len(rows), 2)
    y = {"type": "category", "autorange": "reversed", "dtick": 1, "ticksuffix": " "}
    bars = {"barmode": "relative" if stacked else "group", "bargap": 0.25}
    return _figure(traces, height, _titled(title), y | {"showgrid": False}, **bars)


def _steps(ranks: list[Row]) -> Figure:
    def describe(row: Row, column: str) -> str:
        return f"{duration(row[column])} of {duration(row['step_ns'])}"

    series = {
        column: (name, PART_COLOURS[column])
        for column, name in STEP_PARTS.items()
        if any(rank[column] for rank in ranks)
    }
    return _per_rank(ranks, series, "ms in the mean step", 1e-6, describe, stacked=True)


def _waits(ranks: list[Row]) -> Figure:
    # Summed over a thousand others, the wait caused would dwarf every rank's own.
    profiled = sum(rank["profiled"] for rank in ranks)
    rows = [
        rank | {"caused_ns": rank["wait_caused_ns"] / max(profiled - rank["profiled"], 1) or None}
        for rank in sorted(ranks, key=lambda rank: rank["rank"])
        if rank["profiled"] or rank["wait_caused_ns"]
    ]
    series = {
        "wait_suffered_ns": ("its own wait", _SKY),
        "caused_ns": ("wait it causes, per other rank", _RED),
    }
    return _per_rank(rows, series, "ms a step", 1e-6, lambda row, column: duration(row[column]))


def _mfu(ranks: list[Row]) -> Figure:
    def describe(row: Row, column: str) -> str:
        return f"{percent(row[column])}, covering {percent(row['covered_share'])} of kernel time"

    series = {"matmul_mfu": ("matmul MFU", _BLUE), "step_mfu": ("step MFU", _GREEN)}
    return _per_rank(ranks, series, "% of the peak", 100, describe)


def _fops(ranks: list[Row]) -> Figure:
    series = {"gigafops": ("operations", _BLUE)}
    title = "10⁹ operations in the mean iteration"
    return _per_rank(ranks, series, title, 1, lambda row, column: f"{row[column]:,.1f} billion")


def _links(cells: list[Row]) -> Figure:
    by_place = {(cell["src_block"], cell["dst_block"]): cell for cell in cells}
    sources, peers = (sorted(set(blocks)) for blocks in zip(*by_place, strict=True))

    def grid(value: Callable[[Row], object], blank: object = "") -> list[Any]:
        return [
            [value(by_place[src, dst]) if (src, dst) in by_place else blank for dst in peers]
            for src in sources
        ]

    def describe(cell: Row) -> str:
        return _hover(
            f"rank {cell['rank']} → rank {cell['dst_rank']}",
            cell["link_type"],
            f"{cell['gb_per_s']:.1f} GB/s, {cell['ratio']:.0%} of the median",
        )

    trace = _trace(
        "heatmap",
        "links",
        grid(describe),
        x=list(map(str, peers)),
        y=list(map(str, sources)),
        z=grid(lambda cell: round(100 * cell["ratio"]), None),
        zmin=50,
        zmax=110,
        colorscale=[[0, "#b3261e"], [0.5, _ORANGE], [0.75, "#d5e6f4"], [1, _SKY]],
        colorbar={
            "title": {"text": "GB/s, as a share<br>of the median"},
            "ticksuffix": "%",
            "thickness": 10,
        },
        hoverongaps=False,
        xgap=1,
        ygap=1,
    )
    if max(len(sources), len(peers)) <= _MOST_LABELLED_CELLS:
        unit = " GB/s" if len(peers) <= _MOST_LABELLED_CELLS // 2 else ""
        labels = grid(lambda cell: f"{cell['gb_per_s']:.1f}{unit}")
        trace |= {"text": labels, "texttemplate": "%{text}"}
    axis = {"type": "category", "showgrid": False, "nticks": 17}
    return _figure(
        [trace],
        min(max(90 + 34 * len(sources), 210), 620),
        _titled("peer", **axis),
        _titled("rank", autorange="reversed", **axis),
    )


def _queues(ranks: list[Row]) -> Figure:
    traces = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": _rank_label(rank),
            "x": rank["batches"],
            "y": rank["depths"],
            "line": {"color": colour, "width": 1.5},
        }
        for rank, colour in zip(ranks, _COLOURS, strict=False)
    ]
    depth = _titled("batches in the queue", rangemode="tozero")
    return _figure(traces, 280, _titled("batch"), depth, showlegend=True)


def history_chart(runs: list[Row]) -> Figure:
    traces = [
        _trace(
            "bar",
            name,
            [_hover(run["started"], f"{name}: {duration(run[column])}") for run in runs],
            x=[str(run["run"]) for run in runs],
            y=[run[column] / 1e6 for run in runs],
            marker={"color": PART_COLOURS[column]},
        )
        for column, name in STEP_PARTS.items()
    ]
    x, y = _titled("run", type="category"), _titled("ms in the mean step")
    return _figure(traces, 300, x, y, barmode="relative", bargap=0.5)
