// Cost by address and time: a lane for each mapping, with the timeline under it.
/* global html, card, muted, page, profileOf, drillInto, heatColour, track, inspectable,
   unprofiledNote, formatPercent, formatBytes, formatDuration, plural, sum, largest, describeColumn,
   costTrack, contextTracks, timeRuler */
/* exported heatCard */
"use strict";

const MAP_HEIGHT = 340, LEAST_LANE_HEIGHT = 34, TALLEST_ROW = 12, NAME_HEIGHT = 15;

const hex = address => `0x${address.toString(16)}`;

// The lanes of mappings and then the two catch-alls, each with the numbers of its rows.
function lanesOf({heat}) {
    let next = 0;
    const lanes = heat.lanes.map(lane => ({
        ...lane,
        name: lane.name || "unknown mapping",
        starts: lane.starts.map(start => BigInt(start)),
        size: 1n << BigInt(lane.shift),
        rows: lane.starts.map(() => next++),
    }));
    return [...lanes, {name: plural(heat.folded, "other mapping"), rows: [next]},
            {name: "no address", rows: [next + 1]}]
        .filter(lane => lane.rows.some(row => heat.rows[row].some(Boolean)));
}

// The row of a facet with the most cost at these addresses, if it has more than half.
function mainRowAt(section, id, row) {
    const half = section.whole.cost * section.whole.profile.address[row] / 2;
    return (section.facet[id] ? section.facet[id].rows : []).find(candidate =>
        candidate.named && candidate.profile &&
        candidate.cost * candidate.profile.address[row] > half) || null;
}

// Cells in rows or columns where the focus has no sample are faded.
function paint(view, lane, heatOf) {
    const FADED = 36, OPAQUE = 255;
    const {columns} = page.time, {profile} = profileOf(view);
    const image = new ImageData(columns, lane.rows.length);
    lane.rows.forEach((row, y) => view.section.heat.rows[row].slice(0, columns).forEach((parts, x) => {
        const opacity = profile.address[row] && profile.time[x] ? OPAQUE : FADED;
        if (parts)
            image.data.set([...heatColour(heatOf(parts)), opacity], 4 * (y * columns + x));
    }));
    const canvas = html("canvas", {width: columns, height: lane.rows.length});
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
}

// Lines where addresses are skipped, unless they are so many that they would hide the cells.
function gapMarks({starts = [], size}) {
    const MOST_MARKS = 6;
    const gaps = [...starts.keys()].filter(at => at && starts[at] - starts[at - 1] > 4n * size);
    return gaps.length > MOST_MARKS ? []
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
            kept.every(other => Math.abs(middle(other) - middle(run)) >= NAME_HEIGHT))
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
            describeColumn(column),
            !lane.starts ? lane.name : `${lane.shared ? "offset " : ""}${hex(lane.starts[at])} + ` +
                formatBytes(Number(lane.size)),
            mostly.length && `Mostly ${mostly.map(({name}) => name).join(", in ")}`];
}

function laneTrack(view, lane, heatOf, shareOf) {
    const {section} = view, rowHeight = Math.min(MAP_HEIGHT / section.heat.rows.length, TALLEST_ROW);
    const height = lane.starts ? Math.max(lane.rows.length * Math.max(Math.round(rowHeight), 2),
                                          LEAST_LANE_HEIGHT) : LEAST_LANE_HEIGHT / 2;
    const share = formatPercent(shareOf(sum(lane.rows.map(row => sum(section.heat.rows[row])))));
    const plot = inspectable({
        label: `Heat map of ${lane.name}, lane ${lane.rows[0]}`,
        columns: page.time.columns,
        rows: lane.rows.length,
        describe: (column, at) => describeCell(view, lane, shareOf, column, at),
        choose: (column, at) => drillInto(view, mainRowAt(section, "data", lane.rows[at])),
    }, paint(view, lane, heatOf), gapMarks(lane));
    plot.style.height = `${height}px`;
    const details = !lane.starts ? [] : [
        lane.shared ? "shared, by offset" : lane.process,
        ...height < 2 * LEAST_LANE_HEIGHT ? []
            : [`from ${hex(lane.starts[0])}`, `${formatBytes(Number(lane.size))} a row`]];
    const element = track(lane.name, details, plot, lane.starts && dataBrackets(view, lane, height) || null);
    element.classList.add("lane");
    element.firstChild.prepend(html("i", {}, share));
    return element;
}

function legend(coldest, hottest) {
    const stops = [0, 0.25, 0.5, 0.75, 1].map(heat => `rgb(${heatColour(heat)})`);
    const percent = share => `${Number((100 * share).toPrecision(2))}%`;
    return html("span.legend", {}, `Cost in a cell: ${percent(coldest)}`,
                html("i", {style: {background: `linear-gradient(to right, ${stops})`}}),
                percent(hottest));
}

function heatCard(view) {
    const {section} = view, TITLE = "Addresses over time";
    if (!page.time.columns)
        return card("heat", TITLE, null, muted("N/A: these samples have no times."));
    const shareOf = parts => parts / section.steps.fine * section.whole.cost / section.total;

    // The scale is logarithmic, and spans at least one power of ten.
    const cells = section.heat.rows.flatMap(row => row.slice(0, -1).filter(Boolean));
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
