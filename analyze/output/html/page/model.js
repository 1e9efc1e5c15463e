// Reads the data that section.c writes, and gives its figures under the reader's choices.
/* global FIGURE, readCube, addUp, sum */
/* exported page, readView, addressOf, go, rowChoice, isChosen, toggled, withChoices, choicesBut,
   figuresBy, rowsOf, mainRow, findRow */
"use strict";

const page = JSON.parse(document.getElementById("data").textContent);

// Each table's title, and what its rows are.
const FACET_WORDS = {
    code: ["Code", "function", "functions"],
    data: ["Data", "data object", "data objects"],
    line: ["Source lines", "line", "lines"],
    field: ["Fields", "field", "fields"],
    caller: ["Callers", "caller", "callers"],
    path: ["Call paths", "call path", "call paths"],
    pattern: ["Access patterns", "pattern", "patterns"],
    level: ["Memory levels", "level", "levels"],
    thread: ["Threads", "thread", "threads"],
    region: ["Regions", "region", "regions"],
    instruction: ["Instructions", "instruction", "instructions"],
    sier: ["POWER: SIER", "SIER value", "SIER values"],
    mmcra: ["POWER: MMCRA", "MMCRA value", "MMCRA values"],
};

function readFacet({id, rows, folded}) {
    const [title, noun, nouns] = FACET_WORDS[id], facet = {id, title, noun, nouns, folded};
    facet.rows = rows.map(([name, detail, named, label, detailLabel], index) => ({
        facet, index, name, detail, named, label: label || name, detailLabel: detailLabel || detail,
    }));
    return facet;
}

function readSection(raw) {
    if (!raw.cubes)
        return raw;
    const facets = raw.facets.map(readFacet);
    const dimensions = ["time", "address", "latency", ...facets.map(facet => facet.id)];
    return {
        ...raw, facets, dimensions,
        facet: Object.fromEntries(facets.map(facet => [facet.id, facet])),
        cubes: raw.cubes.map(cube => readCube(cube, dimensions)),
    };
}

page.sections = page.sections.map(readSection);

const rowChoice = row => ({dimension: row.facet.id, first: row.index, last: row.index, row});

function readChoice(section, dimension, range = "") {
    const [first, last = first] = range.split("-").map(Number);
    if (!section.cubes || !/^\d+(-\d+)?$/.test(range))
        return null;
    const facet = section.facets.find(({id}) => id === dimension);
    if (facet)
        return first < facet.rows.length ? rowChoice(facet.rows[first]) : null;
    const limit = dimension === "time" ? page.time.columns
        : dimension === "latency" ? section.buckets.length : 0;
    return first <= last && last < limit ? {dimension, first, last} : null;
}

// A view is a section and the reader's choices, each of another dimension: a row of a table, or a
// range of time or latency. The address holds it, as #SECTION/code/3/time/10-19, so that the
// browser's Back button and links work.
function readView() {
    const [number, ...words] = location.hash.slice(1).split("/");
    let view = {section: page.sections[Number(number)] || page.sections[0], choices: []};
    for (let at = 0; at < words.length; at += 2)
        view = withChoices(view, [readChoice(view.section, words[at], words[at + 1])]);
    return view;
}

function addressOf({section, choices}) {
    const words = choices.map(({dimension, first, last}) =>
        `/${dimension}/${first}${last > first ? `-${last}` : ""}`);
    return `#${page.sections.indexOf(section)}${words.join("")}`;
}

function go(view) {
    location.hash = addressOf(view);
}

const choicesBut = ({choices}, ...dimensions) =>
    choices.filter(choice => !dimensions.includes(choice.dimension));

// Each replaces an earlier choice of its dimension. Null ones are passed over.
function withChoices(view, added) {
    const choices = added.filter(Boolean);
    return {...view,
            choices: [...choicesBut(view, ...choices.map(({dimension}) => dimension)), ...choices]};
}

const isChosen = ({choices}, row) => Boolean(row) && choices.some(choice => choice.row === row);

const toggled = (view, row) => isChosen(view, row)
    ? {...view, choices: choicesBut(view, row.facet.id)} : withChoices(view, [rowChoice(row)]);

// `share` is of the cost `whole`, and `wait` of all CPU time. What was not measured is null.
function readFigures(section, sums, whole, estimate) {
    const mean = (total, accesses) => sums[accesses] ? sums[total] / sums[accesses] : null;
    const hasTimings = !sums[FIGURE.probed] || sums[FIGURE.timings] >= page.leastTimings;
    return {
        estimate,
        samples: sums[FIGURE.samples],
        accesses: sums[FIGURE.accesses],
        cost: sums[FIGURE.cost],
        share: sums[FIGURE.cost] / whole || 0,
        wait: section.cpuTime ? sums[FIGURE.wait] / section.cpuTime : null,
        mean: hasTimings ? mean(FIGURE.latency, FIGURE.accesses) : null,
        stages: section.stages.map((_, at) =>
            mean(FIGURE.stages + 2 * at + 1, FIGURE.stages + 2 * at)),
    };
}

// Gives a function from places along the dimensions `by` to their figures under `choices`.
function figuresBy(section, choices, by = [], whole = section.total) {
    const totals = addUp(section.cubes, choices, by);
    return (...places) => readFigures(section, totals.at(...places), whole, totals.estimate);
}

const byRank = ({byWaiting}) => (a, b) => byWaiting && b.wait - a.wait || b.cost - a.cost;

// A facet's rows in rank, and the rest as `other` if there is any. Its own choice does not narrow
// it, so that the reader can change that.
function rowsOf(view, facet) {
    const {section} = view, choices = choicesBut(view, facet.id);
    const totals = addUp(section.cubes, choices, [facet.id]);
    const sums = [...facet.rows, null].map((_, at) => totals.at(at));
    const whole = choices.length ? sum(sums.map(own => own[FIGURE.cost])) : section.total;
    const rows = sums.map((own, at) =>
        ({row: facet.rows[at], ...readFigures(section, own, whole, totals.estimate)}));
    const occurs = entry => entry.samples > 0 || entry.wait > 0, other = rows.pop();
    return {
        narrowed: choices.length > 0, estimate: totals.estimate,
        rows: rows.filter(entry => occurs(entry) || isChosen(view, entry.row))
            .sort(byRank(section)),
        other: occurs(other) ? other : null,
    };
}

// Gives a function from a place along `dimension` to the row of a facet that has more than half of
// the cost there, or null.
function mainRow(section, choices, id, dimension) {
    const facet = section.facet[id];
    if (!facet)
        return () => null;
    const totals = addUp(section.cubes, choices, [dimension, id]);
    return place => {
        const costs = [...facet.rows, null].map((_, at) => totals.at(place, at)[FIGURE.cost]);
        const half = sum(costs) / 2;
        return facet.rows.find(row => row.named && costs[row.index] > half) || null;
    };
}

function findRow(section, id, name, detail = null) {
    return section.facet[id] && section.facet[id].rows.find(row =>
        row.name === name && (detail === null || row.detail === detail)) || null;
}
