// A histogram of latency for each memory level. Each counts accesses, not samples.
/* global html, card, muted, page, profileOf, bars, track, inspectable, unprofiledNote,
   formatPercent, sum, largest */
/* exported latencyCard */
"use strict";

function describeBucket(starts, bucket) {
    const first = starts[bucket], last = starts[bucket + 1] - 1;
    if (bucket === starts.length - 1)
        return `${first} ${page.unit} or more`;
    return `${first}${last > first ? ` to ${last}` : ""} ${page.unit}`;
}

// Each level has its own scale, or the rare and slow ones would not show.
function histogram({buckets: starts}, name, cells, buckets) {
    const shares = of => buckets.map(bucket =>
        sum(cells.filter(cell => cell.bucket === bucket).map(cell => cell[of])));
    const accesses = shares("accesses"), costs = shares("cost");
    const summary = (some, cost) =>
        [`${formatPercent(some)} of the accesses`, `${formatPercent(cost)} of the cost`];
    return track(name, summary(sum(accesses), sum(costs)), inspectable({
        label: `Latencies of ${name}`,
        columns: buckets.length,
        describe: at => [describeBucket(starts, buckets[at]), ...summary(accesses[at], costs[at])],
    }, bars([["solid", accesses]], 0.14)));
}

function latencyRuler(starts, buckets) {
    const every = buckets.length > 18 ? 4 : 2;
    return track("", [], html("div.ruler", {}, buckets.map((bucket, at) =>
        bucket % every === 0 && html("span", {style: {left: `${100 * at / buckets.length}%`}},
                                     starts[bucket]))));
}

function latencyCard(view) {
    const {section} = view, shown = profileOf(view), cells = shown.profile.latency;
    const TITLE = "Latency by level";
    if (!cells.length)
        return card("latency", TITLE, null,
                    muted(`${section.noLatency || "Latency is N/A: these samples have none"}.`));

    // The axis is that of all samples, so that it stays put from one focus to the next.
    const used = section.whole.profile.latency.map(cell => cell.bucket);
    const buckets = [...section.buckets.keys()].slice(Math.min(...used), largest(used) + 1);
    const levels = section.facet.level ? section.facet.level.rows : [];
    const nameOf = level =>
        levels[level] ? levels[level].name : levels.length ? "other" : "any level";
    const speed = own => sum(own.map(cell => cell.bucket * cell.accesses)) /
                         sum(own.map(cell => cell.accesses));
    const fastestFirst = [...new Set(cells.map(cell => cell.level))]
        .map(level => cells.filter(cell => cell.level === level))
        .sort((a, b) => speed(a) - speed(b));
    const counted = section.estimated ? "accesses" : "samples";
    return card("latency", TITLE,
                html("span.muted", {}, `${counted} by ${page.unit}`,
                     shown === view.focus && `, within ${shown.name}`),
                unprofiledNote(view),
                fastestFirst.map(own => histogram(section, nameOf(own[0].level), own, buckets)),
                latencyRuler(section.buckets, buckets));
}
