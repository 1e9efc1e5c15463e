// A histogram of latency for each memory level. Each counts accesses, not samples.
/* global html, card, muted, page, choicesBut, figuresBy, bars, track, inspectable, estimateNote,
   narrowedNote, formatPercent, sum */
/* exported latencyCard, describeBuckets */
"use strict";

function describeBuckets(starts, firstBucket, lastBucket = firstBucket) {
    const first = starts[firstBucket], last = starts[lastBucket + 1] - 1;
    if (lastBucket === starts.length - 1)
        return `${first} ${page.unit} or more`;
    return `${first}${last > first ? ` to ${last}` : ""} ${page.unit}`;
}

// Each level has its own scale, or the rare and slow ones would not show.
function histogram(view, {name, cells}, buckets, allAccesses) {
    const accesses = cells.map(cell => cell.accesses / allAccesses);
    const costs = cells.map(cell => cell.share);
    const summary = (some, cost) =>
        [`${formatPercent(some)} of the accesses`, `${formatPercent(cost)} of the cost`];
    return track(name, summary(sum(accesses), sum(costs)), inspectable({
        label: `Latencies of ${name}`,
        columns: buckets.length,
        axis: {view, dimension: "latency", start: buckets[0]},
        describe: at => [describeBuckets(view.section.buckets, buckets[at]),
                         ...summary(accesses[at], costs[at])],
    }, bars([["solid", accesses]], 0.14)));
}

function latencyRuler(starts, buckets) {
    const every = buckets.length > 18 ? 4 : 2;
    return track("", [], html("div.ruler", {}, buckets.map((bucket, at) =>
        bucket % every === 0 && html("span", {style: {left: `${100 * at / buckets.length}%`}},
                                     starts[bucket]))));
}

// The levels that have latencies, the fastest first, each with the figures of its buckets.
function levelsOf(section, choices, buckets) {
    const {level} = section.facet;
    const whole = choices.length ? figuresBy(section, choices)().cost : section.total;
    const figuresAt =
        figuresBy(section, choices, level ? ["latency", "level"] : ["latency"], whole);
    const accessesOf = cells => sum(cells.map(cell => cell.accesses));
    const speed = ({cells}) => sum(cells.map((cell, at) => at * cell.accesses)) / accessesOf(cells);
    return (level ? [...level.rows.map(row => row.name), "other"] : ["any level"])
        .map((name, at) => ({name, cells: buckets.map(bucket => figuresAt(bucket, at))}))
        .filter(({cells}) => accessesOf(cells) > 0).sort((a, b) => speed(a) - speed(b));
}

function latencyCard(view) {
    const {section} = view, TITLE = "Latency by level", choices = choicesBut(view, "latency");
    // The axis is that of all samples, so that it stays put from one choice to the next.
    const all = figuresBy(section, [], ["latency"]);
    const used = [...section.buckets.keys()].filter(bucket => all(bucket).accesses > 0);
    const buckets = [...section.buckets.keys()].slice(used[0], used[used.length - 1] + 1);
    const levels = used.length ? levelsOf(section, choices, buckets) : [];
    if (!levels.length)
        return card("latency", TITLE, null,
                    muted(`${section.noLatency || "Latency is N/A: these samples have none"}.`));

    const accesses = sum(levels.flatMap(({cells}) => cells.map(cell => cell.accesses)));
    const counted = section.estimated ? "accesses" : "samples";
    return card("latency", TITLE,
                [html("span.muted", {}, `${counted} by ${page.unit}`), narrowedNote(choices),
                 estimateNote(levels[0].cells[0])],
                levels.map(level => histogram(view, level, buckets, accesses)),
                latencyRuler(section.buckets, buckets));
}
