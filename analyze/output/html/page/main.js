// Lays out the page, and draws it afresh whenever the view changes.
/* global html, card, muted, hideTip, page, readView, drillInto, showSection, darkScheme,
   formatPercent, plural, findingsCard, heatCard, facetCard, latencyCard, layoutsCard,
   contentionCard, contextTracks, timeRuler, regionTimesCard, omissionsCard */
"use strict";

function masthead({section}) {
    const tabs = page.sections.length > 1 && html("nav", {"aria-label": "Events"},
        page.sections.map((choice, at) => html("button", {
            "aria-pressed": String(choice === section),
            "data-key": `section ${at}`,
            onclick: () => showSection(choice),
        }, choice.events.join(" + "))));
    return html("header.masthead", {},
                html("span.brand", {}, "memrep"),
                html("h1", {title: page.subject}, page.subject || page.file),
                html("span.muted", {}, page.subject && page.file), tabs);
}

const noteItems = (notes, warnings) => notes.filter(note => note.warning === warnings)
    .flatMap(note => [note.sentence, ...note.details]).map(line => html("li", {}, line));

function focusBar(view) {
    const {section, focus} = view;
    return focus && html("div.focus", {role: "status"},
        html("span", {}, `Only the ${focus.facet.noun}`), html("code", {}, focus.name),
        html("span", {}, `${formatPercent(focus.cost / section.total)} of the cost, ` +
                         plural(focus.samples, "sample")),
        html("button", {onclick: () => drillInto(view, null)}, "Show all (Esc)"));
}

function analysis(view) {
    const table = id => id in view.section.facet && facetCard(view, view.section.facet[id]);
    return [
        heatCard(view),
        html("div.pairs", {}, ["code", "data", "line", "field"].map(table), latencyCard(view),
             ["level", "thread", "region"].map(table), regionTimesCard()),
        contentionCard(view), layoutsCard(view), omissionsCard(view), focusBar(view),
    ];
}

function withoutSamples(view) {
    const tracks = page.time.columns ? contextTracks(view) : [];
    return [tracks.length > 0 && card("heat", "Timeline", null, tracks, timeRuler()),
            regionTimesCard()];
}

function compose(view) {
    const sampled = Boolean(view.section.facets);
    const [warnings, facts] = [true, false].map(kind => noteItems(view.section.notes, kind));
    const nothing = page.filtered ? "No sample passes the filters." : "There are no samples.";
    return html("main", {},
        masthead(view),
        warnings.length > 0 && html("ul.warnings", {id: "warnings"}, warnings),
        html("div.lead", {},
             sampled ? findingsCard(view)
                 : card("findings", "Findings", null, html("p", {}, nothing)),
             card("notes", "This recording", null, html("ul.muted", {}, facts))),
        sampled ? analysis(view) : withoutSamples(view),
        muted(`Written by memrep ${page.version}.`));
}

// The control in use keeps the keyboard and its place in the window, though the page reflows.
function render() {
    const {key} = document.activeElement.dataset;
    const top = document.activeElement.getBoundingClientRect().top;
    hideTip();
    document.querySelector("main").replaceWith(compose(readView()));
    const control = key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (control) {
        control.focus({preventScroll: true});
        scrollBy(0, control.getBoundingClientRect().top - top);
    }
    document.body.dataset.view = location.hash;
}

document.title = `${page.subject || page.file} – memrep`;
addEventListener("hashchange", render);
darkScheme.addEventListener("change", render);
addEventListener("keydown", ({key, target}) => {
    const view = readView();
    // In a filter that has text, Escape clears the text.
    if (key === "Escape" && view.focus && !target.value)
        drillInto(view, null);
});
render();
