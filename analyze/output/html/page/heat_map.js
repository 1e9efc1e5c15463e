// Cost by address and time: a lane for each mapping, with the timeline under it.
/* global html, card, muted, page, profileOf, drillInto, heatColour, track, inspectable,
   unprofiledNote, formatPercent, formatBytes, formatDuration, plural, sum, largest, describeColumn,
   costTrack, contextTracks, timeRuler */
/* exported heatCard */
"use strict";

const MAP_HEIGHT = 340, TALLEST_ROW = 12, LINE_HEIGHT = 16;

const hex = address => `0x${address.toString(16)}`;

// The lanes to draw. Each has the numbers of its `rows`, and a `place` that says what one holds.
function lanesOf({heat}) {
    let next = 0;
    const mappings = heat.lanes.map(lane => ({
        name: lane.name === "anon" && lane.region !== "anon" ? `anon (${lane.region})`
            : lane.name || "unknown mapping",
        owner: lane.shared ? "shared, by offset" : lane.process,
        starts: lane.starts.map(start => BigInt(start)),
        size: 1n << BigInt(lane.shift),
        rows: lane.starts.map(() => next++),
    }));
    const detailed = mappings.slice(0, heat.detailed).map(lane => ({
        ...lane, place: at => `${hex(lane.starts[at])} + ${formatBytes(Number(lane.size))}`,
    }));
    const lesser = mappings.slice(heat.detailed);
    const places = lesser.flatMap(({name, owner, rows}) =>
        rows.map(() => owner ? `${name} (${owner})` : name));
    return [
        ...detailed,
        {name: lesser.length === 1 ? lesser[0].name : plural(lesser.length, "lesser mapping"),
         owner: lesser.length > 8 && "a row each",
         rows: lesser.flatMap(lane => lane.rows), place: at => places[at]},
        {name: plural(heat.folded, "other mapping"), rows: [next], place: () => null},
        {name: "no address", rows: [next + 1], place: () => null},
    ].filter(lane => lane.rows.some(row => heat.rows[row].some(Boolean)));
}

// The row of a facet with the most cost at these addresses, if it has more than half.
function mainRowAt(section, id, row) {
    const half = section.heat.costs[row] / 2;
    return (section.facet[id] ? section.facet[id].rows : []).find(candidate =>
        candidate.named && candidate.profile &&
        candidate.cost * candidate.profile.address[row] > half) || null;
}

// Cells in rows or columns where the focus has no sample are faded.
function paint(view, lane, heatOf) {
    const FADED = 36, OPAQUE = 255;
    const {columns} = page.time, {profile} = profileOf(view);
    const image = new ImageData(columns, lane.rows.length);
    const cellsOf = row => view.section.heat.rows[row].slice(0, columns);
    lane.rows.forEach((row, y) => cellsOf(row).forEach((parts, x) => {
        const opacity = profile.address[row] && profile.time[x] ? OPAQUE : FADED;
        if (parts)
            image.data.set([...heatColour(heatOf(parts)), opacity], 4 * (y * columns + x));
    }));
    const canvas = html("canvas", {width: columns, height: lane.rows.length});
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
}

// Lines where addresses are skipped, unless they are so many that they would hide the cells.
function gapMarks({starts = [], size}, height) {
    const gaps = [...starts.keys()].filter(at => at && starts[at] - starts[at - 1] > 4n * size);
    return gaps.length > height / (2 * LINE_HEIGHT) ? []
        : gaps.map(at => html("div.gap", {style: {top: `${100 * at / starts.length}%`}}));
}

// Brackets beside the runs of rows that belong to one data object.
function dataBrackets(view, lane, height) {
    const runs = [];
    lane.rows.forEach((row, at) => {
        const data = mainRowAt(view.section, "data", row), last = runs[runs.length - 1];
        if (last && last.data === data)
            last.end = at + 1;
        else if (data)
            runs.push({data, first: at, end: at + 1});
    });
    // Where two names would collide, the costlier stays.
    const middle = run => (run.first + run.end) / 2 / lane.rows.length * height, kept = [];
    for (const run of runs.sort((a, b) => b.data.cost - a.data.cost))
        if (run.data.name !== lane.name &&
            kept.every(other => Math.abs(middle(other) - middle(run)) >= LINE_HEIGHT))
            kept.push(run);
    return kept.map(({data, first, end}) => html("div.bracket", {
        title: data.name,
        style: {top: `${100 * first / lane.rows.length}%`,
                height: `${100 * (end - first) / lane.rows.length}%`},
    }, html("span", {}, data.name)));
}

function describeCell({section}, lane, shareOf, column, at) {
    const row = lane.rows[at], parts = section.heat.rows[row][column];
    const mostly = ["data", "code"].map(id => mainRowAt(section, id, row)).filter(Boolean);
    return [parts ? `${formatPercent(shareOf(parts))} of the cost` : "No sample",
            describeColumn(column), lane.place(at),
            mostly.length && `Mostly ${mostly.map(({name}) => name).join(", in ")}`];
}

function laneTrack(view, lane, heatOf, shareOf) {
    const {section} = view;
    const rowHeight = Math.round(Math.min(MAP_HEIGHT / section.heat.rows.length, TALLEST_ROW));
    const height = Math.max(lane.rows.length * Math.max(rowHeight, 2),
                            (lane.owner ? 2 : 1) * LINE_HEIGHT);
    const share = formatPercent(sum(lane.rows.map(row => section.heat.costs[row])) / section.total);
    const plot = inspectable({
        label: `Heat map of ${lane.name}, lane ${lane.rows[0]}`,
        columns: page.time.columns,
        rows: lane.rows.length,
        describe: (column, at) => describeCell(view, lane, shareOf, column, at),
        choose: (column, at) => drillInto(view, mainRowAt(section, "data", lane.rows[at])),
    }, paint(view, lane, heatOf), gapMarks(lane, height));
    plot.style.height = `${height}px`;
    const scale = lane.starts && height >= 4 * LINE_HEIGHT
        ? [`from ${hex(lane.starts[0])}`, `${formatBytes(Number(lane.size))} a row`] : [];
    const element = track(lane.name, [lane.owner, ...scale], plot,
                          lane.starts ? dataBrackets(view, lane, height) : null);
    element.classList.add("lane");
    element.firstChild.prepend(html("i", {}, share));
    return element;
}

function legend(coldest, hottest) {
    const stops = [0, 0.25, 0.5, 0.75, 1].map(heat => `rgb(${heatColour(heat)})`);
    const percent = share => `${Number((100 * share).toPrecision(2))}%`;
    return html("span.legend", {}, `Cost in a cell: ${percent(coldest)}`,
                html("i", {style: {background: `linear-gradient(to right, ${stops})`}}),
                `${percent(hottest)} or more`);
}

function heatCard(view) {
    const {section} = view, TITLE = "Addresses over time";
    if (!page.time.columns)
        return card("heat", TITLE, null, muted("N/A: these samples have no times."));
    const shareOf = parts => parts / section.steps.fine * section.whole.cost / section.total;

    // The scale is logarithmic, and spans at least a power of ten. The last two rows gather so much
    // that they would leave all others pale.
    const {rows, lanes} = section.heat;
    const cells = rows.slice(0, lanes.length ? -2 : rows.length)
        .flatMap(row => row.slice(0, -1).filter(Boolean));
    const coldest = cells.reduce((least, parts) => Math.min(least, parts), section.steps.fine);
    const hottest = Math.max(largest(cells), 10 * coldest);
    const heatOf = parts => Math.log(parts / coldest) / Math.log(hottest / coldest);

    return card("heat", TITLE,
                [html("span.muted", {}, `${formatDuration(page.time.step)} a column`),
                 cells.length > 0 && legend(shareOf(coldest), shareOf(hottest))],
                unprofiledNote(view), costTrack(view),
                lanesOf(section).map(lane => laneTrack(view, lane, heatOf, shareOf)),
                contextTracks(view), timeRuler());
}
