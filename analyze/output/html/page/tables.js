// Tables that sort and filter, and the table of each facet.
/* global html, card, page, rowsOf, drillInto, formatCount, formatPercent, formatLatency, plural */
/* exported sortableTable, facetCard, rowLink, shareColumn, samplesColumn, meanColumn */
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

const shareColumn = {
    header: "Cost", kind: "share", value: row => row.share,
    cell: ({share}) => html("div.meter", {style: {"--share": `${100 * share || 0}%`}},
                            formatPercent(share)),
};

// Null was not measured, and reads N/A. Undefined does not apply, and is left blank.
const isMissing = value => value === null || value === undefined;

const formatText = text => text === null ? "N/A" : html("span", {title: text}, text);

// Missing values come last either way.
function comparator({value}, ascending) {
    return (left, right) => {
        const a = value(left), b = value(right);
        if (isMissing(a) || isMissing(b))
            return isMissing(a) - isMissing(b);
        const order = typeof a === "string" ? a.localeCompare(b, "en", {numeric: true}) : a - b;
        return ascending ? order : -order;
    };
}

function tableRow(columns, row) {
    const content = ({cell, format, value}) =>
        cell ? cell(row) : value(row) === undefined ? "" : (format || formatText)(value(row));
    return html("tr", {class: row.style || null},
                columns.map(column => html(`td.${kindOf(column)}`, {}, content(column))));
}

const kindOf = column => column.kind || (column.format ? "number" : "text");

// Returns the table, and a function that redraws it after its state has changed. `last` stays at
// the bottom in every order. The rows come in the order of the column `given`.
function sortableTable({id, columns, rows, last = null, given = 0, length, matches = () => true}) {
    const state = tableState(id, length), body = html("tbody");
    const sorted = () => state.column === null ? given : state.column;
    const risesAtFirst = column => kindOf(column) === "text" || Boolean(column.rises);
    const ascending = () => state.column === null ? risesAtFirst(columns[given]) : state.ascending;
    const headers = columns.map((column, at) => html(`th.${kindOf(column)}`, {scope: "col"},
        html("button", {onclick() {
            state.ascending = sorted() === at ? !ascending() : risesAtFirst(column);
            state.column = at;
            redraw();
        }}, column.header)));
    const more = html("button.more", {"data-key": `more ${id}`, onclick() {
        state.length += MORE_ROWS;
        redraw();
    }});
    const nothing = html("p.muted", {}, "No row has that in its name.");

    function redraw() {
        const shown = rows.filter(matches);
        if (state.column !== null)
            shown.sort(comparator(columns[state.column] || columns[0], state.ascending));
        const visible = shown.slice(0, state.length), hidden = shown.length - visible.length;
        body.replaceChildren(...visible.concat(last || []).map(row => tableRow(columns, row)));
        headers.forEach((header, at) => header.setAttribute(
            "aria-sort", at !== sorted() ? "none" : ascending() ? "ascending" : "descending"));
        more.textContent = `Show more (${plural(hidden, "row")} left)`;
        more.hidden = !hidden;
        nothing.hidden = shown.length > 0 || !rows.length;
    }
    redraw();
    const table = html("table", {}, html("thead", {}, html("tr", {}, headers)), body);
    return {redraw, element: html("div.table", {}, table, nothing, more)};
}

// A row's name, as a button that narrows the page to that row. `place` tells its copies apart.
function rowLink(view, row, place, text = row.name) {
    return html("button.link", {
        class: row.named ? "link" : "link nameless",
        title: row.detail ? `${row.name} (${row.detail})` : row.name,
        "aria-pressed": String(row === view.focus),
        "data-key": `${place} ${row.facet.id} ${row.index}`,
        onclick: () => drillInto(view, row),
    }, text);
}

function facetCard(view, facet) {
    const {rows, other, narrowed} = rowsOf(view, facet), state = tableState(facet.id);
    const otherName =
        narrowed ? "other" : `other (${plural(facet.folded, facet.noun, facet.nouns)})`;
    const nameColumn = {
        header: facet.noun[0].toUpperCase() + facet.noun.slice(1),
        value: ({row}) => row.name,
        cell: ({row}) => !row ? otherName
            : html("div.name", {}, rowLink(view, row, "table"), html("small", {}, row.detail)),
    };
    const table = sortableTable({
        id: facet.id,
        columns: [shareColumn, nameColumn, samplesColumn, meanColumn],
        rows: rows.map(entry => ({...entry, style: entry.row === view.focus && "chosen"})),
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
                [html("span.muted", {}, narrowed && `within ${view.focus.name}`), filter],
                table.element);
}
