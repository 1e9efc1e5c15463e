// Cost by address and time: a lane for each mapping, with the timeline under it.
/* global html, card, muted, page, FIGURE, addUp, go, toggled, choicesBut, mainRow, heatColour,
   track, inspectable, narrowedNote, estimateNote, formatPercent, formatBytes, formatDuration,
   plural, sum, describeColumns, costTracks, contextTracks, timeRuler */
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
    ];
}

// For each row, the sums of its cells. The last has the samples without a time.
function readCells(section, choices) {
    const totals = addUp(section.cubes, choices, ["address", "time"], FIGURE.heat);
    const rows = Array.from({length: section.heat.rows}, (_, row) =>
        Array.from({length: page.time.columns + 1}, (__, column) => totals.at(row, column)));
    const costOf = lane => sum(lane.rows.flatMap(row => rows[row].map(cell => cell[FIGURE.cost])));
    return {rows, costOf, estimate: totals.estimate};
}

// The cells that pass the choices are drawn over a faded copy of them all.
function paint({all, own, heatOf}, lane) {
    const FADED = 36, OPAQUE = 255, {columns} = page.time;
    const image = new ImageData(columns, lane.rows.length);
    lane.rows.forEach((row, y) => {
        for (let x = 0; x < columns; x++) {
            const chosen = own.rows[row][x][FIGURE.heat];
            const drawn = chosen || all.rows[row][x][FIGURE.heat];
            if (drawn)
                image.data.set([...heatColour(heatOf(drawn)), chosen ? OPAQUE : FADED],
                               4 * (y * columns + x));
        }
    });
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
function dataBrackets({dataAt}, lane, height) {
    const runs = [];
    lane.rows.forEach((row, at) => {
        const data = dataAt(row), last = runs[runs.length - 1];
        if (last && last.data === data)
            last.end = at + 1;
        else if (data)
            runs.push({data, first: at, end: at + 1});
    });
    // Where two names would collide, the one that ranks higher stays.
    const middle = run => (run.first + run.end) / 2 / lane.rows.length * height, kept = [];
    for (const run of runs.sort((a, b) => a.data.index - b.data.index))
        if (run.data.name !== lane.name &&
            kept.every(other => Math.abs(middle(other) - middle(run)) >= LINE_HEIGHT))
            kept.push(run);
    return kept.map(({data, first, end}) => html("div.bracket", {
        title: data.name,
        style: {top: `${100 * first / lane.rows.length}%`,
                height: `${100 * (end - first) / lane.rows.length}%`},
    }, html("span", {}, data.label)));
}

// The data or the code that has most of one cell's cost, or null.
function mainRowInCell({section, choices}, id, row, column) {
    const time = {dimension: "time", first: column, last: column};
    return mainRow(section, [...choices, time], id, "address")(row);
}

function describeCell(map, lane, column, at) {
    const row = lane.rows[at], cost = map.own.rows[row][column][FIGURE.cost];
    const mostly = ["data", "code"].map(id => cost && mainRowInCell(map, id, row, column))
        .filter(Boolean);
    const isDrawn = map.section.cubes.some(cube => cube.estimate);
    const [about, none] = map.own.estimate ? ["About ", "No sample was drawn"] : ["", "No sample"];
    return [cost ? `${about}${formatPercent(cost / map.section.total)} of the cost` : none,
            describeColumns(column), lane.place(at),
            mostly.length && `${isDrawn ? "Probably mostly" : "Mostly"} ` +
                             mostly.map(({label}) => label).join(", in ")];
}

function laneTrack(view, map, lane) {
    const {section} = view;
    const rowHeight = Math.round(Math.min(MAP_HEIGHT / section.heat.rows, TALLEST_ROW));
    const height = Math.max(lane.rows.length * Math.max(rowHeight, 2),
                            (lane.owner ? 2 : 1) * LINE_HEIGHT);
    const share = formatPercent(map.inRange.costOf(lane) / section.total);
    const plot = inspectable({
        label: `Heat map of ${lane.name}, lane ${lane.rows[0]}`,
        columns: page.time.columns,
        rows: lane.rows.length,
        axis: {view, dimension: "time"},
        describe: (column, at) => describeCell(map, lane, column, at),
        choose(column, at) {
            const data = mainRowInCell(map, "data", lane.rows[at], column) ||
                         map.dataAt(lane.rows[at]);
            if (data)
                go(toggled(view, data));
        },
    }, paint(map, lane), gapMarks(lane, height));
    plot.style.height = `${height}px`;
    const scale = lane.starts && height >= 4 * LINE_HEIGHT
        ? [`from ${hex(lane.starts[0])}`, `${formatBytes(Number(lane.size))} a row`] : [];
    const element = track(lane.name, [lane.owner, ...scale], plot,
                          lane.starts ? dataBrackets(map, lane, height) : null);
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

// The scale is logarithmic, and spans at least a power of ten. The last two rows gather so much
// that they would leave all others pale.
function findScale({heat}, all) {
    const cells = all.rows.slice(0, heat.lanes.length ? -2 : heat.rows)
        .flatMap(row => row.slice(0, -1).map(cell => cell[FIGURE.heat]).filter(Boolean));
    const coldest = cells.reduce((least, cost) => Math.min(least, cost), Infinity);
    return {coldest, hottest: cells.reduce((most, cost) => Math.max(most, cost), 10 * coldest)};
}

function heatCard(view) {
    const {section} = view, TITLE = "Addresses over time", choices = choicesBut(view, "time");
    if (!page.time.columns)
        return card("heat", TITLE, null, muted("N/A: these samples have no times."));
    const all = readCells(section, []), own = choices.length ? readCells(section, choices) : all;
    const {coldest, hottest} = findScale(section, all);
    const map = {
        section, choices, all, own,
        inRange: choices.length < view.choices.length ? readCells(section, view.choices) : own,
        heatOf: cost => Math.log(cost / coldest) / Math.log(hottest / coldest),
        dataAt: mainRow(section, [], "data", "address"),
    };
    const hasWholeTracks = page.tracepoints.length > 0 || page.frequency.some(Boolean);
    return card("heat", TITLE,
                [html("span.muted", {}, `${formatDuration(page.time.step)} a column. `,
                      "Drag across a chart to choose a time."),
                 narrowedNote(view.choices), estimateNote(map.inRange),
                 coldest < Infinity && legend(coldest / section.total, hottest / section.total)],
                costTracks(view),
                lanesOf(section).filter(all.costOf).map(lane => laneTrack(view, map, lane)),
                contextTracks(view), timeRuler(),
                hasWholeTracks && view.choices.length > 0 &&
                    muted("Tracepoints and CPU frequency are not narrowed."));
}
