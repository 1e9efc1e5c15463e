// The top of each ranking, in sentences. They state what was measured, and draw no conclusion that
// would need a latency where there is none.
/* global html, card, code, page, rowsOf, rowLink, formatPercent, formatLatency, sum, plural,
   contentionFinding, layoutFinding */
/* exported findingsCard */
"use strict";

const strong = share => html("b", {}, formatPercent(share));

// The costliest row of a facet, among all samples or within one row, if it has a name.
function leader(view, id, within = null) {
    const facet = view.section.facet[id];
    const top = facet && rowsOf({...view, focus: within}, facet).rows.find(({row}) => row.named);
    if (!top || !top.cost)
        return null;
    return {...top, link: rowLink(view, top.row, within ? "finding within" : "finding")};
}

function costWords({timer, memory, noLatency}) {
    if (timer)
        return "the time at memory accesses";
    return !noLatency ? "the total latency" : memory ? "the accesses" : "the events";
}

const meanWords = ({mean}) =>
    mean !== null && `, at a mean of ${formatLatency(mean)} ${page.unit} an access`;

function codeFinding(view) {
    const top = leader(view, "code");
    if (!top)
        return null;
    const data = leader(view, "data", top.row), line = leader(view, "line", top.row);
    return [top.link, " has ", strong(top.share), ` of ${costWords(view.section)}`, meanWords(top),
            data && [". Of that, ", formatPercent(data.share), " is on ", data.link],
            line && [data ? " and " : ". Of that, ", formatPercent(line.share),
                     data ? " at " : " is at ", line.link], "."];
}

function dataFinding(view) {
    const top = leader(view, "data");
    if (!top)
        return ["No sample has a data address in a known mapping."];
    const field = !view.section.headline && leader(view, "field");
    const unknown = sum(top.row.facet.rows.filter(row => !row.named).map(row => row.cost));
    return ["The costliest data is ", top.link, ", with ", strong(top.share), ".",
            !page.hasAllocations && ["anon", "[heap]"].includes(top.row.name) &&
                top.row.detail !== "stack" &&
                " Record with --heap to name the allocations there.",
            field && [" The costliest ", field.row.detail ? "field" : "type", " is ", field.link,
                      field.row.detail && [" of ", code(field.row.detail)], ", with ",
                      formatPercent(field.share), "."],
            unknown >= top.cost &&
                ` The data behind ${formatPercent(unknown / view.section.total)} is unknown.`];
}

function levelFinding(view) {
    const top = leader(view, "level");
    return top && ["The costliest memory level is ", top.link, ", with ", strong(top.share),
                   meanWords(top), ".", top.row.name.includes("inferred") &&
                       " Levels are inferred from latency, not reported by the processor."];
}

// The latency above the mean that parts the accesses most unevenly: few with much of the cost.
function latencyFinding({section}) {
    const WORTH_SAYING = 0.1;
    if (section.noLatency)
        return [`${section.noLatency}.`,
                !section.facet.level && " These figures cannot tell cache hits from misses."];
    const tails = section.buckets.map((start, bucket) => {
        const slow = section.whole.profile.latency.filter(cell => cell.bucket >= bucket);
        const [accesses, cost] = ["accesses", "cost"].map(of => sum(slow.map(cell => cell[of])));
        return {start, accesses, cost: cost * section.whole.cost / section.total};
    });
    const excess = tail => tail.start > section.whole.mean ? tail.cost - tail.accesses : 0;
    const tail = tails.reduce((best, next) => excess(next) >= excess(best) ? next : best);
    if (excess(tail) < WORTH_SAYING)
        return [`The mean latency is ${formatLatency(section.whole.mean)}`,
                section.whole.mean !== null && ` ${page.unit} an access`, "."];
    return [`Accesses of ${tail.start} ${page.unit} or more are ${formatPercent(tail.accesses)} ` +
            "of those with a latency, and have ", strong(tail.cost), " of the cost."];
}

function regionFinding(view) {
    const top = leader(view, "region");
    return top && ["The costliest region is ", top.link, ", with ", strong(top.share), "."];
}

function findingsCard(view) {
    const sentences = [codeFinding, dataFinding, layoutFinding, contentionFinding, levelFinding,
                       latencyFinding, regionFinding]
        .map(finding => finding(view)).filter(Boolean);
    return card("findings", "Findings",
                html("span.muted", {}, plural(view.section.whole.samples, "sample"),
                     ". Click any name to narrow the page to it."),
                view.section.headline && html("p.headline", {}, `${view.section.headline}.`),
                html("ul", {}, sentences.map(parts =>
                    html("li", {}, parts.flat(Infinity).filter(part => part !== "")))));
}
