// Says what the page has folded into "other", or left out, to stay small.
/* global html, card, page, plural, formatPercent */
/* exported omissionsCard */
"use strict";

function omissionsCard({section}) {
    const {facets, pairs, heat, total} = section;
    const otherMappings = heat.costs[heat.costs.length - 2] / total;
    const unlisted = (count, noun, option) =>
        count > 0 && `Not shown: ${plural(count, `further ${noun}`)}; see memrep ${option}.`;
    const lines = [
        ...facets.filter(facet => facet.folded).map(({title, folded, noun, nouns, other}) =>
            `${title}: “other” stands for ${plural(folded, noun, nouns)}, with ` +
            `${formatPercent(other.cost / total)} of the cost; memrep --sort lists every one.`),
        pairs.folded > 0 && `After a click on a row, “other” also has ${plural(pairs.folded,
            "small combination")} of two rows. Each row that is shown is exact.`,
        heat.folded > 0 && `Heat map: one row stands for ${plural(heat.folded, "mapping")}, with ` +
            `${formatPercent(otherMappings)} of the cost; memrep --pid or --filter narrows it.`,
        unlisted(page.foldedEvents, "event", "--event"),
        unlisted(section.foldedTypes, "type", "--sort=data_type"),
        unlisted(page.sharing.folded, "contended line", "--sharing"),
        unlisted(page.foldedTracepoints, "tracepoint", "--tracepoints"),
        unlisted(page.foldedRegions, "region time", "--regions"),
        page.filtered && page.tracepoints.length > 0 &&
            "Filters choose samples. Tracepoints are counted in full, over the time shown.",
    ].filter(Boolean);
    return lines.length > 0 &&
        card("omissions", "Folded and left out", null,
             html("ul.muted", {}, lines.map(line => html("li", {}, line))));
}
