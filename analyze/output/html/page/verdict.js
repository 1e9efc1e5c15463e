// The first screen: whether the program waits for memory, where, and what to change.
/* global html, card, code, muted, page, go, addressOf, rowChoice, findRow, showPieces, unnarrowed,
   formatPercent */
/* exported verdictCard, adviceCard */
"use strict";

// A link that narrows the page to these rows, and brings their source, or else their tables, into
// sight. Without any row it leads to the table of code.
function placeLink(section, rows, key, ...children) {
    const view = {section, choices: rows.filter(Boolean).map(rowChoice)};
    if (!section.cubes)
        return html("span", {}, children);
    const listed = section.functions.some(({row}) => rows.includes(section.facet.code.rows[row]));
    return html("a", {href: addressOf(view), "data-key": key, onclick(event) {
        if (event.ctrlKey || event.metaKey || event.shiftKey)
            return;
        event.preventDefault();
        go(view);
        dispatchEvent(new CustomEvent("reveal", {detail: listed ? "source" : "code"}));
    }}, children);
}

const noteLines = notes => notes.map(note => muted(`${note.sentence}.`));

function timeBar(kinds) {
    const parts = kinds.map((kind, at) => ({...kind, class: `kind-${at}`}))
        .filter(({share}) => share >= 0.0005);
    return parts.length > 0 && [
        html("div.split", {"aria-hidden": "true"}, parts.map(part =>
            html("i", {class: part.class, style: {width: `${100 * part.share}%`}}))),
        html("ul.kinds", {}, parts.map(part => html("li", {}, html("i", {class: part.class}),
                                                    `${part.name} ${formatPercent(part.share)}`))),
    ];
}

function verdictCard(view) {
    const {section} = view, {sentence, kinds, notes} = page.verdict;
    const [leader = []] = section.findings || [];
    const rows = leader.filter(piece => piece.facet !== undefined)
        .map(({facet, row}) => section.facets[facet].rows[row]);
    const place = rows.filter(row => row.facet.id !== "data");
    return card("verdict", "Verdict", unnarrowed(view),
                html("p.headline", {}, placeLink(section, place, "verdict",
                                                  sentence.replace("+-", "±"))),
                timeBar(kinds),
                leader.length > 0 && html("p.leader", {}, showPieces(view, leader, "leader")),
                noteLines(notes));
}

function rowsOfAdvice(section, advice) {
    if (!section.cubes)
        return [];
    const own = findRow(section, "code", advice.code, advice.binary);
    const listing = own && section.functions.find(({row}) => row === own.index);
    const line = findRow(section, "line", advice.line);
    // The line may be that of a loop or an allocation, where this function has no samples.
    const isSampled = listing && line && listing.instructions.some(row => row.line === line.index);
    return own ? [own, isSampled ? line : null] : [findRow(section, "data", advice.data)];
}

function adviceItem({section}, advice, at) {
    const rows = rowsOfAdvice(section, advice);
    const name = advice.code && (rows[0] && rows[0].name === advice.code ? rows[0].label
        : advice.code);
    const stop = /[:.]$/.test(advice.change) ? "" : ".";
    return html("li", {},
        placeLink(section, rows, `advice ${at}`, html("b", {}, advice.title), " ",
                  html("span.place", {}, name && code(name), " ",
                       advice.line && code(advice.line))),
        html("p", {}, `${advice.evidence}.`, advice.change && ` ${advice.change}${stop}`),
        advice.details.length > 0 && html("pre", {}, advice.details.join("\n")),
        advice.overlaps > 0 && muted(`This is for the same waiting as ${advice.overlaps}, `,
                                     "so the gains do not add up."));
}

function adviceCard(view) {
    const {list, notes} = page.advice;
    return card("advice", "Advice", unnarrowed(view),
                notes.map(note => html("p", {}, `${note.sentence}.`)),
                list.length > 0 &&
                    html("ol", {}, list.map((advice, at) => adviceItem(view, advice, at))));
}
