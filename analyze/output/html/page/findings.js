// Shows the findings that memrep made, with their names as links.
/* global html, card, code, page, figuresBy, rowLink, plural, layoutFinding, unnarrowed */
/* exported findingsCard, showPieces */
"use strict";

function showPiece(view, piece, key) {
    if (typeof piece === "string")
        return piece;
    if ("name" in piece)
        return code(piece.name);
    return rowLink(view, view.section.facets[piece.facet].rows[piece.row], key);
}

const showPieces = (view, pieces, key) =>
    [pieces.filter(Boolean).map(piece => showPiece(view, piece, key)), "."];

// The verdict has the first.
function findingsCard(view) {
    const [, second, ...rest] = view.section.findings;
    const items = [second, layoutFinding(view), page.sharing.finding, ...rest].filter(Boolean)
        .map((pieces, at) => html("li", {}, showPieces(view, pieces, `finding ${at}`)));
    return card("findings", "Findings",
                [html("span.muted", {}, plural(figuresBy(view.section, [])().samples, "sample"),
                      ". Click any name to narrow the page to it."), unnarrowed(view)],
                html("ul", {}, items));
}
