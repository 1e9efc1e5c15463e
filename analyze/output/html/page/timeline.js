// The tracks over time: cost, regions, tracepoints and CPU frequency; and the regions' own times.
/* global html, svg, card, muted, page, profileOf, drillInto, bars, track, inspectable,
   sortableTable, formatPercent, formatCount, formatDuration, formatMoment, plural, sum, largest */
/* exported describeColumn, costTrack, contextTracks, timeRuler, regionTimesCard */
"use strict";

const MOST_REGION_TRACKS = 6;

function describeColumn(column) {
    const {start, step} = page.time;
    return [column, column + 1].map(edge => formatMoment(start + edge * step, step)).join(" to ");
}

function timeTrack({kind, label, aside, describe, choose}, drawing) {
    const element = track(label, [], inspectable({
        label, choose, columns: page.time.columns,
        describe: column => [describe(column), describeColumn(column)],
    }, drawing), aside ? html("span", {}, aside) : null);
    element.classList.add("strip", kind);
    return element;
}

const sharesOverTime = ({total}, {cost, profile}) => profile.time.map(part => part * cost / total);

function costTrack(view) {
    const {section} = view, shown = profileOf(view);
    const all = sharesOverTime(section, section.whole), own = sharesOverTime(section, shown);
    return timeTrack({
        kind: "cost", label: "Cost over time",
        describe: column => `${formatPercent(own[column])} of the cost`,
    }, bars([["faint", all], ["solid", own]]));
}

function regionTrack(view, row) {
    const shares = sharesOverTime(view.section, row);
    return timeTrack({
        kind: "region", label: row.name,
        aside: `region, ${formatPercent(row.cost / view.section.total)}`,
        describe: column => `${formatPercent(shares[column])} of the cost`,
        choose: () => drillInto(view, row),
    }, bars([["solid", shares]]));
}

function tracepointTrack({name, hits}) {
    return timeTrack({
        kind: "tracepoint", label: name, aside: plural(sum(hits), "hit"),
        describe: column => plural(hits[column], "hit"),
    }, bars([["solid", hits]]));
}

// The mean over the CPUs, in a band from the slowest to the fastest.
function frequencyTrack(columns) {
    const known = [...columns.keys()].filter(at => columns[at]);
    const top = largest(known.map(at => columns[at][2]));
    const bottom = Math.min(...known.map(at => columns[at][0]));
    const y = mhz => top > bottom ? 0.9 - 0.8 * (mhz - bottom) / (top - bottom) : 0.5;
    const steps = figure => known.flatMap(at => [at, at + 1].map(x => [x, y(columns[at][figure])]));
    const describe = ([lowest, mean, highest]) =>
        `${mean} MHz` + (lowest < highest ? ` on average; ${lowest} to ${highest}` : "");
    return timeTrack({
        kind: "frequency", label: "CPU frequency",
        aside: `${top > bottom ? `${bottom} to ` : ""}${top} MHz`,
        describe: column => columns[column] ? describe(columns[column]) : "N/A",
    }, svg("svg", {viewBox: `0 0 ${columns.length} 1`, preserveAspectRatio: "none"},
           svg("polygon", {class: "faint", points: [...steps(0), ...steps(2).reverse()].join(" ")}),
           svg("polyline", {points: steps(1).join(" ")})));
}

function contextTracks(view) {
    const {facet = {}} = view.section;
    const regions = facet.region ? facet.region.rows.filter(row => row.named && row.profile) : [];
    return [...regions.slice(0, MOST_REGION_TRACKS).map(row => regionTrack(view, row)),
            ...page.tracepoints.map(tracepointTrack),
            ...page.frequency.some(Boolean) ? [frequencyTrack(page.frequency)] : []];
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

function regionTimesCard() {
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
    return card("region-times", "Region times", null,
                sortableTable({id: "region-times", columns, rows, given: 2}).element,
                muted("From the markers, over the whole recording. Times include inner regions."));
}
