// Says what the page has folded into "other", or left out, to stay small.
/* global html, card, page, figuresBy, plural, formatPercent */
/* exported omissionsCard */
"use strict";

function omissionsCard({section}) {
    const {facets, heat, cubes} = section, drawn = cubes.find(cube => cube.estimate);
    const otherShare = ({id, rows}) => figuresBy(section, [], [id])(rows.length).share;
    const unlisted = (count, noun, option) =>
        count > 0 && `Not shown: ${plural(count, `further ${noun}`)}; see memrep ${option}.`;
    const lines = [
        ...facets.filter(facet => facet.folded).map(facet =>
            `${facet.title}: “other” stands for ` +
            `${plural(facet.folded, facet.noun, facet.nouns)}, with ` +
            `${formatPercent(otherShare(facet))} of the cost; memrep --sort lists every one.`),
        Boolean(drawn) && "This recording has more combinations than a page holds. Cards marked " +
            `“estimated” rest on about ${plural(drawn.cells, "sample")}, drawn at random; all ` +
            "other figures are exact. Filters make a page of fewer samples.",
        heat.folded > 0 && `Heat map: one row stands for ${plural(heat.folded, "mapping")}; ` +
            "memrep --pid or --filter narrows it.",
        unlisted(page.advice.folded, "finding", "--advise"),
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
