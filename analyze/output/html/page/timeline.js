// The tracks over time: cost, regions, tracepoints and CPU frequency; and the regions' own times.
/* global html, svg, card, muted, page, go, toggled, rowChoice, choicesBut, figuresBy, bars, track,
   inspectable, sortableTable, unnarrowed, formatPercent, formatCount, formatDuration, formatMoment,
   plural, sum, largest */
/* exported describeColumns, costTracks, contextTracks, timeRuler, regionTimesCard */
"use strict";

const MOST_REGION_TRACKS = 6;

function describeColumns(first, last = first) {
    const {start, step} = page.time;
    return [first, last + 1].map(edge => formatMoment(start + edge * step, step)).join(" to ");
}

function timeTrack(view, {kind, label, aside, describe, choose}, drawing) {
    const element = track(label, [], inspectable({
        label, choose, columns: page.time.columns, axis: {view, dimension: "time"},
        describe: column => [describe(column), describeColumns(column)],
    }, drawing), aside ? html("span", {}, aside) : null);
    element.classList.add("strip", kind);
    return element;
}

function overTime(section, choices) {
    const figuresAt = figuresBy(section, choices, ["time"]);
    return Array.from({length: page.time.columns}, (_, column) => figuresAt(column));
}

// What passes the choices is drawn over the whole.
function costTracks(view) {
    const {section} = view;
    const all = overTime(section, []), own = overTime(section, choicesBut(view, "time"));
    const figureTrack = (kind, label, figure, whole) => timeTrack(view, {
        kind, label, describe: column => `${formatPercent(own[column][figure])} of ${whole}`,
    }, bars([["faint", all.map(cell => cell[figure])], ["solid", own.map(cell => cell[figure])]]));
    return [section.byWaiting &&
                figureTrack("waiting", "Waiting over time", "wait", "all CPU time"),
            figureTrack("cost", "Cost over time", "share", "the cost")];
}

function regionTrack(view, row) {
    const choices = [...choicesBut(view, "time", "region"), rowChoice(row)];
    const shares = overTime(view.section, choices).map(cell => cell.share);
    return timeTrack(view, {
        kind: "region", label: row.label, aside: `region, ${formatPercent(sum(shares))}`,
        describe: column => `${formatPercent(shares[column])} of the cost`,
        choose: () => go(toggled(view, row)),
    }, bars([["solid", shares]]));
}

function tracepointTrack(view, {name, hits}) {
    return timeTrack(view, {
        kind: "tracepoint", label: name, aside: plural(sum(hits), "hit"),
        describe: column => plural(hits[column], "hit"),
    }, bars([["solid", hits]]));
}

// The mean over the CPUs, in a band from the slowest to the fastest.
function frequencyTrack(view, columns) {
    const known = [...columns.keys()].filter(at => columns[at]);
    const top = largest(known.map(at => columns[at][2]));
    const bottom = Math.min(...known.map(at => columns[at][0]));
    const y = mhz => top > bottom ? 0.9 - 0.8 * (mhz - bottom) / (top - bottom) : 0.5;
    const steps = figure => known.flatMap(at => [at, at + 1].map(x => [x, y(columns[at][figure])]));
    const describe = ([lowest, mean, highest]) =>
        `${mean} MHz` + (lowest < highest ? ` on average; ${lowest} to ${highest}` : "");
    return timeTrack(view, {
        kind: "frequency", label: "CPU frequency",
        aside: `${top > bottom ? `${bottom} to ` : ""}${top} MHz`,
        describe: column => columns[column] ? describe(columns[column]) : "N/A",
    }, svg("svg", {viewBox: `0 0 ${columns.length} 1`, preserveAspectRatio: "none"},
           svg("polygon", {class: "faint", points: [...steps(0), ...steps(2).reverse()].join(" ")}),
           svg("polyline", {points: steps(1).join(" ")})));
}

function contextTracks(view) {
    const {facet = {}} = view.section;
    const regions = facet.region ? facet.region.rows.filter(row => row.named) : [];
    return [...regions.slice(0, MOST_REGION_TRACKS).map(row => regionTrack(view, row)),
            ...page.tracepoints.map(tracepoint => tracepointTrack(view, tracepoint)),
            ...page.frequency.some(Boolean) ? [frequencyTrack(view, page.frequency)] : []];
}

function timeRuler() {
    const MOST_TICKS = 8;
    const {start, step, columns} = page.time, length = step * columns;
    const power = 10 ** Math.max(0, Math.floor(Math.log10(length / MOST_TICKS)));
    const gap = [1, 2, 5, 10].map(factor => factor * power).find(ns => length / ns <= MOST_TICKS);
    const first = Math.ceil(start / gap);
    const ticks = Array.from({length: MOST_TICKS + 1}, (_, at) => (first + at) * gap)
        .filter(ns => ns < start + length)
        .map(ns => html("span", {style: {left: `${100 * (ns - start) / length}%`}},
                        formatMoment(ns, gap)));
    return track("", [], html("div.ruler", {}, ticks));
}

function regionTimesCard(view) {
    if (!page.regions.length)
        return null;
    const rows = page.regions.map(([path, count, elapsed, least, most]) => ({
        path, count, elapsed, least, most, mean: count && elapsed !== null ? elapsed / count : null,
    }));
    const time = (header, name) => ({header, value: row => row[name], format: formatDuration});
    const columns = [{header: "Region", value: row => row.path},
                     {header: "Count", value: row => row.count, format: formatCount},
                     time("Total", "elapsed"), time("Mean", "mean"), time("Least", "least"),
                     time("Most", "most")];
    return card("region-times", "Region times", unnarrowed(view),
                sortableTable({id: "region-times", columns, rows, given: 2}).element,
                muted("From the markers, over the whole recording. Times include inner regions."));
}
