// Reads the data that section.c writes, and answers for the row that the reader has chosen.
/* global sum */
/* exported page, readView, drillInto, showSection, rowsOf, profileOf, findRow */
"use strict";

const page = JSON.parse(document.getElementById("data").textContent);

// Each table's title, and what its rows are.
const FACET_WORDS = {
    code: ["Code", "function", "functions"],
    data: ["Data", "data object", "data objects"],
    line: ["Source lines", "line", "lines"],
    field: ["Fields", "field", "fields"],
    level: ["Memory levels", "level", "levels"],
    thread: ["Threads", "thread", "threads"],
    region: ["Regions", "region", "regions"],
};

const readFigures = ([samples, cost, mean]) => ({samples, cost, mean});

function readProfile({time, address, latency}, steps) {
    return {
        time: time.map(parts => parts / steps.coarse),
        address: address.map(parts => parts / steps.coarse),
        latency: latency.map(([level, bucket, accesses, cost]) =>
            ({level, bucket, accesses: accesses / steps.fine, cost: cost / steps.fine})),
    };
}

function readFacet({id, rows, other, folded, profiles}, steps) {
    const [title, noun, nouns] = FACET_WORDS[id];
    const facet = {id, title, noun, nouns, folded, other: readFigures(other)};
    facet.rows = rows.map(([name, detail, named, ...figures], index) => ({
        facet, index, name, detail, named, ...readFigures(figures),
        profile: index < profiles.length ? readProfile(profiles[index], steps) : null,
    }));
    return facet;
}

function readSection(raw) {
    if (!raw.facets)
        return raw;
    const facets = raw.facets.map(facet => readFacet(facet, raw.steps));
    return {
        ...raw, facets,
        facet: Object.fromEntries(facets.map(facet => [facet.id, facet])),
        whole: {...readFigures(raw.whole), profile: readProfile(raw.profile, raw.steps)},
    };
}

page.sections = page.sections.map(readSection);

// A view is a section and, after a click, one of its rows: the focus. The address holds it, as
// #SECTION/FACET/ROW, so that the browser's Back button and links work.
function readView() {
    const [number, id, row] = location.hash.slice(1).split("/");
    const section = page.sections[Number(number)] || page.sections[0];
    const facet = (section.facets || []).find(candidate => candidate.id === id);
    return {section, focus: facet && facet.rows[Number(row)] || null};
}

function showSection(section) {
    location.hash = page.sections.indexOf(section);
}

// Choosing the focus again, or null, goes back to all samples.
function drillInto(view, row) {
    const place = row && row !== view.focus ? `/${row.facet.id}/${row.index}` : "";
    location.hash = page.sections.indexOf(view.section) + place;
}

function pairedRows(section, focus, facet) {
    const [from, to] = [focus.facet, facet].map(side => section.facets.indexOf(side));
    const list = section.pairs.lists.find(({facets}) => facets.includes(from) &&
                                                        facets.includes(to));
    const side = from < to ? 0 : 1;
    return (list ? list.cells : [])
        .filter(cell => cell[side] === focus.index)
        .map(cell => ({row: facet.rows[cell[1 - side]], ...readFigures(cell.slice(2))}))
        .sort((a, b) => b.cost - a.cost);
}

// A facet's rows within the focus, costliest first, and the rest as `other` if there is any.
function rowsOf({section, focus}, facet) {
    const narrowed = focus !== null && focus.facet !== facet;
    const rows = narrowed ? pairedRows(section, focus, facet)
        : facet.rows.map(row => ({row, samples: row.samples, cost: row.cost, mean: row.mean}));
    const rest = figure => Math.max(0, focus[figure] - sum(rows.map(row => row[figure])));
    const other = narrowed ? {samples: rest("samples"), cost: rest("cost")} : facet.other;
    const withShare = row => ({...row, share: row.cost / (narrowed ? focus.cost : section.total)});
    return {narrowed, rows: rows.map(withShare), other: other.samples ? withShare(other) : null};
}

// What the charts show: the focus, unless it is too far down its table to have a profile.
function profileOf({section, focus}) {
    return focus && focus.profile ? focus : section.whole;
}

function findRow(section, id, name, detail) {
    return section.facet[id] && section.facet[id].rows.find(row =>
        row.name === name && (detail === undefined || row.detail === detail)) || null;
}
