// Tables that sort and filter, and the table of each facet.
/* global html, card, page, rowsOf, go, toggled, isChosen, choicesBut, narrowedNote, estimateNote,
   formatCount, formatPercent, formatLatency, plural */
/* exported sortableTable, plainTable, facetCard, rowLink, shareColumn, samplesColumn, meanColumn,
   figureColumns */
"use strict";

const FIRST_ROWS = 8, MORE_ROWS = 100;

// By table: its order, filter and length, which outlast a click on a row.
const tableStates = new Map();

function tableState(id, length = FIRST_ROWS) {
    if (!tableStates.has(id))
        tableStates.set(id, {column: null, ascending: false, filter: "", length});
    return tableStates.get(id);
}

// A column has a `header`, the `value` that it sorts by, and either a `format` for that number or a
// `cell` that makes the content.
const samplesColumn = {header: "Samples", value: row => row.samples, format: formatCount};

const meanColumn = {header: `Mean ${page.unit}`, value: row => row.mean, format: formatLatency};

const meterColumn = (header, title, value) => ({
    header, title, value, kind: "share",
    cell: row => value(row) === undefined ? ""
        : html("div.meter", {style: {"--share": `${100 * value(row) || 0}%`}},
               formatPercent(value(row))),
});

const shareColumn = meterColumn("Cost", "The share of the cost, which includes cache hits",
                                row => row.share);
const waitColumn = meterColumn("Waiting", "Waiting for memory and contended lines, as a share of " +
                               "all CPU time", row => row.wait);

// The columns for what figuresBy gives, around one that names the row. The first ranks the rows.
function figureColumns({cpuTime, byWaiting, stages}, nameColumn) {
    const shares = byWaiting ? [waitColumn, shareColumn]
        : cpuTime ? [shareColumn, waitColumn] : [shareColumn];
    return [...shares, nameColumn, samplesColumn, meanColumn, ...stages.map((header, at) => ({
        header, title: "The mean, in cycles", format: formatLatency,
        value: row => row.stages && row.stages[at],
    }))];
}

// Null was not measured, and reads N/A. Undefined does not apply, and is left blank.
const isMissing = value => value === null || value === undefined;

const formatText = text => text === null ? "N/A" : html("span", {title: text}, text);

// Numbers within names go by their values, and so do addresses.
function compareNames(left, right) {
    const spell = name => name.replace(/0x[0-9a-f]+/g, address => `0x ${BigInt(address)} `);
    return spell(left).localeCompare(spell(right), "en", {numeric: true});
}

// Missing values come last either way.
function comparator({value}, ascending) {
    return (left, right) => {
        const a = value(left), b = value(right);
        if (isMissing(a) || isMissing(b))
            return isMissing(a) - isMissing(b);
        const order = typeof a === "string" ? compareNames(a, b) : a - b;
        return ascending ? order : -order;
    };
}

function tableRow(columns, row) {
    if (row.note)
        return html("tr.other", {}, html("td.note", {colspan: columns.length}, row.note));
    const content = ({cell, format, value}) =>
        cell ? cell(row) : value(row) === undefined ? "" : (format || formatText)(value(row));
    return html("tr", {class: row.style || null, tabindex: -1},
                columns.map(column => html(`td.${kindOf(column)}`, {}, content(column))));
}

const kindOf = column => column.kind || (column.format ? "number" : "text");

const headerCell = (column, content) =>
    html(`th.${kindOf(column)}`, {scope: "col", title: column.title || null}, content);

// On a narrow screen, the cell of a "main" column gets a line of its own.
const tableOf = (columns, headers, body) =>
    html("table", {class: columns.some(({kind}) => kind === "main") && "stacked"},
         html("thead", {}, html("tr", {}, headers)), body);

const plainTable = (columns, rows) => html("div.table", {}, tableOf(
    columns, columns.map(column => headerCell(column, column.header)),
    html("tbody", {}, rows.map(row => tableRow(columns, row)))));

// Returns the table, and a function that redraws it after its state has changed. `last` stays at
// the bottom in every order. The rows come in the order of the column `given`.
function sortableTable({id, columns, rows, last = null, given = 0, length, matches = () => true}) {
    const state = tableState(id, length), body = html("tbody");
    const sorted = () => state.column === null ? given : state.column;
    const risesAtFirst = column =>
        ["text", "main"].includes(kindOf(column)) || Boolean(column.rises);
    const ascending = () => state.column === null ? risesAtFirst(columns[given]) : state.ascending;
    const headers = columns.map((column, at) => headerCell(column,
        html("button", {"data-key": `sort ${id} ${at}`, onclick() {
            state.ascending = sorted() === at ? !ascending() : risesAtFirst(column);
            state.column = at;
            redraw();
        }}, column.header)));
    const more = html("button.more", {"data-key": `more ${id}`, onclick() {
        const firstNew = state.length;
        state.length += MORE_ROWS;
        redraw();
        // The keyboard goes on at the first row that was added.
        const row = body.rows[Math.min(firstNew, body.rows.length - 1)];
        (row.querySelector("button") || row).focus({preventScroll: true});
    }});
    const nothing = html("p.muted", {}, "No row has that in its name.");

    function redraw() {
        const shown = rows.filter(matches);
        if (state.column !== null)
            shown.sort(comparator(columns[state.column] || columns[0], state.ascending));
        const visible = shown.filter((row, at) => at < state.length || row.style === "chosen");
        const hidden = shown.length - visible.length;
        body.replaceChildren(...visible.concat(last || []).map(row => tableRow(columns, row)));
        headers.forEach((header, at) => header.setAttribute(
            "aria-sort", at !== sorted() ? "none" : ascending() ? "ascending" : "descending"));
        more.textContent = `Show more (${plural(hidden, "row")} left)`;
        more.hidden = !hidden;
        nothing.hidden = shown.length > 0 || !rows.length;
    }
    redraw();
    return {redraw, element: html("div.table", {}, tableOf(columns, headers, body), nothing, more)};
}

// A row's name, as a button that narrows the page to that row. `place` tells its copies apart.
function rowLink(view, row, place, text = row.label) {
    return html("button.link", {
        class: row.named ? "link" : "link nameless",
        title: row.detail ? `${row.name} (${row.detail})` : row.name,
        "aria-pressed": String(isChosen(view, row)),
        "data-key": `${place} ${row.facet.id} ${row.index}`,
        onclick: () => go(toggled(view, row)),
    }, text);
}

function facetCard(view, facet) {
    const {rows, other, narrowed, estimate} = rowsOf(view, facet), state = tableState(facet.id);
    const otherName =
        narrowed ? "other" : `other (${plural(facet.folded, facet.noun, facet.nouns)})`;
    const nameColumn = {
        header: facet.noun[0].toUpperCase() + facet.noun.slice(1), kind: "main",
        value: ({row}) => row.name,
        cell: ({row}) => !row ? otherName
            : html("div.name", {}, rowLink(view, row, "table"),
                   html("small", {}, row.detailLabel)),
    };
    const table = sortableTable({
        id: facet.id,
        columns: figureColumns(view.section, nameColumn),
        rows: rows.map(entry => ({...entry, style: isChosen(view, entry.row) && "chosen"})),
        last: other && {...other, style: "other"},
        matches: ({row}) => state.filter.toLowerCase().split(/\s+/).every(word =>
            `${row.name} ${row.detail}`.toLowerCase().includes(word)),
    });
    const filter = html("input", {
        type: "search", placeholder: "Filter", "aria-label": `Filter the ${facet.nouns}`,
        value: state.filter, "data-key": `filter ${facet.id}`,
        oninput() {
            state.filter = filter.value;
            table.redraw();
        },
    });
    return card(facet.id, facet.title,
                [narrowedNote(choicesBut(view, facet.id)), estimateNote({estimate}), filter],
                table.element,
                !rows.length && !other && html("p.muted", {}, "No sample passes your choices."));
}
