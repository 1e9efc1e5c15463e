// Lays out the page, and draws it afresh whenever the view changes.
/* global html, card, muted, hideTip, page, readView, go, darkScheme, verdictCard, adviceCard,
   findingsCard, heatCard, facetCard, sourceCard, latencyCard, layoutsCard, contentionCard,
   contextTracks, timeRuler, regionTimesCard, omissionsCard, choicesBar */
"use strict";

function masthead({section}) {
    const tabs = page.sections.length > 1 && html("nav", {"aria-label": "Events"},
        page.sections.map((choice, at) => html("button", {
            "aria-pressed": String(choice === section),
            "data-key": `section ${at}`,
            onclick: () => go({section: choice, choices: []}),
        }, choice.events.join(" + "))));
    return html("header.masthead", {},
                html("span.brand", {}, "memrep"),
                html("h1", {title: page.subject}, page.subject || page.file),
                html("span.muted", {}, page.subject && page.file), tabs);
}

const noteItems = (notes, warnings) => notes.filter(note => note.warning === warnings)
    .flatMap(note => [note.sentence, ...note.details]).map(line => html("li", {}, line));

function analysis(view) {
    const table = id => id in view.section.facet && facetCard(view, view.section.facet[id]);
    return [
        view.section.cpuTime !== null &&
            muted("Waiting is the time that would go if all data were in the first-level cache, " +
                  "as a share of all CPU time. Cost also counts cache hits."),
        html("div.pairs", {}, ["code", "data"].map(table)),
        heatCard(view),
        html("div.pairs", {}, ["line", "field"].map(table)),
        sourceCard(view),
        html("div.pairs", {}, ["caller", "path"].map(table), latencyCard(view),
             ["level", "pattern", "thread", "region", "sier", "mmcra"].map(table),
             regionTimesCard(view)),
        contentionCard(view), layoutsCard(view), omissionsCard(view),
    ];
}

function withoutSamples(view) {
    const tracks = page.time.columns ? contextTracks(view) : [];
    return [tracks.length > 0 && card("heat", "Timeline", null, tracks, timeRuler()),
            regionTimesCard(view)];
}

function compose(view) {
    const sampled = Boolean(view.section.cubes);
    const [warnings, facts] = [true, false].map(kind => noteItems(view.section.notes, kind));
    const nothing = page.filtered ? "No sample passes the filters." : "There are no samples.";
    return html("main", {},
        masthead(view), choicesBar(view), verdictCard(view),
        warnings.length > 0 && html("ul.warnings", {id: "warnings"}, warnings),
        adviceCard(view),
        html("div.lead", {},
             sampled ? findingsCard(view)
                 : card("findings", "Findings", null, html("p", {}, nothing)),
             card("notes", "This recording", null, html("ul.muted", {}, facts))),
        sampled ? analysis(view) : withoutSamples(view),
        muted(`Written by memrep ${page.version}.`));
}

const findControl = key => key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);

// The last control in use outside the bar of choices, which gets the keyboard when the bar goes.
let lastKey = null;

// The control in use keeps the keyboard and its place in the window, though the page reflows. If
// it is gone, its card takes over.
function render() {
    const active = document.activeElement, holder = active.closest(".card");
    const {top} = active.getBoundingClientRect(), {key} = active.dataset;
    const holderTop = holder && holder.getBoundingClientRect().top;
    lastKey = holder ? key : lastKey;
    hideTip();
    document.querySelector("main").replaceWith(compose(readView()));
    const same = findControl(key), sameHolder = holder && document.getElementById(holder.id);
    const control = same || sameHolder ||
                    key && (findControl("show all") || findControl(lastKey));
    if (control)
        control.focus({preventScroll: true});
    if (sameHolder)
        scrollBy(0, control.getBoundingClientRect().top - (same ? top : holderTop));
    document.body.dataset.view = location.hash;
}

document.title = `${page.subject || page.file} – memrep`;
addEventListener("hashchange", () => document.body.dataset.view !== location.hash && render());
darkScheme.addEventListener("change", render);
addEventListener("reveal", ({detail: id}) => {
    render();
    const target = document.getElementById(id);
    target.focus({preventScroll: true});
    target.scrollIntoView();
});
addEventListener("keydown", ({key, target, defaultPrevented}) => {
    const view = readView();
    // In a filter that has text, Escape clears the text.
    if (key === "Escape" && view.choices.length && !target.value && !defaultPrevented)
        go({...view, choices: view.choices.slice(0, -1)});
});
render();
