// Shows the findings that memrep made, with their names as links.
/* global html, card, code, page, rowLink, plural, layoutFinding */
/* exported findingsCard */
"use strict";

function showPiece(view, piece, key) {
    if (typeof piece === "string")
        return piece;
    if ("name" in piece)
        return code(piece.name);
    return rowLink(view, view.section.facets[piece.facet].rows[piece.row], key);
}

function findingsCard(view) {
    const {findings: [first, second, ...rest], whole, headline} = view.section;
    const findings = [first, second, layoutFinding(view), page.sharing.finding, ...rest];
    const items = findings.filter(Boolean).map((pieces, at) => html("li", {},
        pieces.filter(Boolean).map(piece => showPiece(view, piece, `finding ${at}`)), "."));
    return card("findings", "Findings",
                html("span.muted", {}, plural(whole.samples, "sample"),
                     ". Click any name to narrow the page to it."),
                headline && html("p.headline", {}, `${headline}.`),
                html("ul", {}, items));
}
