// Draws the timeline with Plotly. Slices too narrow to see are merged, anew at each zoom.
(() => {
  const timeline = JSON.parse(document.getElementById("timeline-data").textContent);
  const plot = document.getElementById("timeline-plot");
  const buttons = [...document.querySelectorAll("#timeline [data-view]")];
  const COLOURS = ["#2a6fb0", "#e9a23b", "#c3cad2"];
  const PATH_COLOUR = "#cf4a26";
  const [COMMUNICATION, PATH_LANE, NS_PER_MS, NARROWEST_PX] = [1, -1, 1e6, 6];
  let [view, range, spot] = [null, null, null];

  // Plotly reads tags and percent signs in hover text.
  const asText = (text) => text.replace(/[&<>%]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  const wrapped = (text) => text.match(/[^]{1,60}/gu).map(asText).join("<br>");
  const time = (ns) => ns >= NS_PER_MS ? `${(ns / NS_PER_MS).toFixed(2)} ms` : `${(ns / 1e3).toFixed(1)} µs`;
  const laneName = (lane) => lane === PATH_LANE ? "critical path" : `rank ${timeline.ranks[lane]}`;

  // Returns runs of visible slices. `rowOf` gives a slice's lane and kind, or nothing to skip it.
  function merged(rowOf, narrowest) {
    const [from, until] = range.map((ms) => ms * NS_PER_MS);
    const [open, runs] = [new Map(), []];
    view.start.forEach((start, slice) => {
      const [row, end] = [rowOf(slice), start + view.duration[slice]];
      if (!row || end < from || start > until) return;
      const key = row.join();
      const run = open.get(key);
      if (run && end - start < narrowest && end - run.start < narrowest) {
        run.end = Math.max(run.end, end);
        run.busy += end - start;
        run.count += 1;
        if (end - start > view.duration[run.longest]) run.longest = slice;
      } else {
        open.set(key, {lane: row[0], kind: row[1], start, end, busy: end - start, count: 1, longest: slice});
        runs.push(open.get(key));
      }
    });
    return runs;
  }

  function describe({lane, start, busy, count, longest}) {
    const what = wrapped(timeline.labels[view.label[longest]]);
    const several = count > 1 ? `${count} slices; zoom in to part them. The longest:<br>` : "";
    return `${several}${what}<br>${time(busy)}, from ${time(start)} on, ${laneName(lane)}`;
  }

  function bars(name, colour, runs, place, more) {
    return {
      type: "bar", orientation: "h", name, marker: {color: colour, line: {width: 0}},
      base: runs.map((run) => run.start / NS_PER_MS),
      x: runs.map((run) => (run.count > 1 ? Math.min(run.busy, run.end - run.start) : run.busy) / NS_PER_MS),
      y: runs.map((run) => run.lane + place(run)[0]),
      width: runs.map((run) => place(run)[1]),
      hovertext: runs.map(describe), hoverinfo: "text", ...more,
    };
  }

  function draw() {
    const narrowest = NARROWEST_PX * (range[1] - range[0]) * NS_PER_MS / plot.clientWidth;
    const runs = merged((slice) => [view.lane[slice], view.kind[slice]], narrowest);
    const place = ({lane, kind}) => lane === PATH_LANE ? [0, 0.6] : kind === COMMUNICATION ? [0.24, 0.28] : [-0.12, 0.4];
    // A bar is at least a pixel wide, so idle time is drawn first, where it hides no work.
    const traces = timeline.kinds.map(
      (name, kind) => bars(name, COLOURS[kind], runs.filter((run) => run.kind === kind), place)).reverse();
    // The path's slices come first, so `on_lane` has the same places.
    const onPath = merged((slice) => view.on_lane[slice] != null && [view.on_lane[slice], 0], narrowest);
    traces.push(bars("on the critical path", PATH_COLOUR, onPath, () => [-0.39, 0.09], {hoverinfo: "skip"}));

    const lanes = [...timeline.ranks.keys()];
    if (view.on_lane.length) lanes.unshift(PATH_LANE);
    const frame = spot && {
      type: "rect", x0: spot.start / NS_PER_MS, x1: (spot.start + spot.length) / NS_PER_MS,
      y0: spot.lane - 0.47, y1: spot.lane + 0.47, line: {color: "#1f2933", width: 2},
    };
    return Plotly.react(plot, traces, {
      barmode: "overlay", hovermode: "closest", dragmode: "zoom", shapes: frame ? [frame] : [],
      margin: {l: 10, r: 10, t: 30, b: 10},
      font: {family: "system-ui, Helvetica, Arial, sans-serif", color: "#323f4b"},
      legend: {orientation: "h", y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false},
      xaxis: {range: [...range], automargin: true, gridcolor: "#e8ebef", title: {text: "ms", standoff: 8}},
      yaxis: {
        range: [lanes.at(-1) + 0.5, lanes[0] - 0.5], fixedrange: true, automargin: true, showgrid: false,
        zeroline: false, tickvals: lanes, ticktext: lanes.map((lane) => `${laneName(lane)} `),
      },
    }, {responsive: true, displayModeBar: false, doubleClick: false, showTips: false, typesetMath: false});
  }

  function show(number, shownSpot = null) {
    [view, spot] = [timeline.views[number], shownSpot];
    const margin = spot && Math.max(spot.length, view.length / 1000);
    const ends = spot ? [spot.start - margin, spot.start + spot.length + margin] : [0, view.length];
    range = [Math.max(Math.min(0, spot?.start ?? 0), ends[0]), Math.min(view.length, ends[1])].map((ns) => ns / NS_PER_MS);
    buttons.forEach((button, place) => button.setAttribute("aria-pressed", place === number));
    return draw();
  }

  function zoom(factor, shift) {
    const [middle, half] = [(range[0] + range[1]) / 2, (range[1] - range[0]) / 2];
    range = [-1, 1].map((side) => middle + half * (shift + side * factor));
    draw();
  }

  show(0).then(() => plot.on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change || "xaxis.range[1]" in change)) return;
    range = [...plot.layout.xaxis.range];
    draw();
  }));
  buttons.forEach((button, place) => button.addEventListener("click", () => show(place)));
  for (const button of document.querySelectorAll("#timeline [data-zoom]")) {
    button.addEventListener("click", () => zoom(...JSON.parse(button.dataset.zoom)));
  }
  for (const link of document.querySelectorAll("[data-spot]")) {
    const [number, lane, start, length] = JSON.parse(link.dataset.spot);
    link.addEventListener("click", () => show(number, {lane, start, length}));
  }
})();
