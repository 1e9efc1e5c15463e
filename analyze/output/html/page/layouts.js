// Structs, drawn as rows of a cache line each, with their fields coloured by cost.
/* global html, card, code, muted, page, findRow, rowLink, sortableTable, disclosure, byteRow,
   shareColumn, samplesColumn, meanColumn, formatCount, formatPercent, plural, largest,
   unnarrowed */
/* exported layoutsCard, layoutFinding */
"use strict";

const MOST_LINES_DRAWN = 8, NOTABLE_SHARE = 0.1;

// Below it a field stays grey, or one stray sample would make it look used.
const LEAST_HEAT = 0.01;

const ENTRY_NAMES = {hole: "padding", run: "further fields", unknown: "field unknown"};

// Leaves blank what does not apply to an entry.
function readEntry(entry) {
    const placed = entry.kind !== "unknown", {samples} = entry;
    return {
        ...entry,
        name: entry.name || ENTRY_NAMES[entry.kind],
        offset: placed ? entry.offset : undefined,
        size: placed ? entry.size : undefined,
        samples: entry.kind === "hole" || entry.element && !samples ? undefined : samples,
        mean: samples ? entry.mean : undefined,
        style: !samples && "other",
    };
}

// A long type is drawn only where its costliest fields start.
function linesToDraw(type, spans) {
    const count = Math.ceil(type.size / page.lineSize);
    if (count <= MOST_LINES_DRAWN)
        return [...Array(count).keys()];
    const hot = spans.filter(span => span.heat !== null).sort((a, b) => b.share - a.share);
    return [...new Set(hot.map(span => Math.floor(span.offset / page.lineSize)))]
        .slice(0, MOST_LINES_DRAWN).sort((a, b) => a - b);
}

function drawType(type, entries) {
    const hottest = largest(entries.map(entry => entry.kind === "field" ? entry.share : 0));
    const spans = entries.filter(({kind}) => kind !== "member" && kind !== "unknown")
        .map(entry => ({
            ...entry,
            hole: entry.kind === "hole",
            heat: entry.kind === "field" && entry.share > hottest * LEAST_HEAT
                ? entry.share / hottest : null,
        }));
    return linesToDraw(type, spans).map(line => line * page.lineSize).map(start =>
        byteRow(`+${start}`, spans.map(span => ({...span, offset: span.offset - start}))));
}

function fieldTable(view, type, entries, id) {
    function name(entry) {
        if (entry.kind in ENTRY_NAMES)
            return entry.name;
        const row = entry.samples && findRow(view.section, "field", entry.name, type.name);
        const text = entry.bits ? `${entry.name}:${entry.bits}` : entry.name;
        return html(`div.name.${entry.kind}-name`, {},
                    row ? rowLink(view, row, id, text) : code(text));
    }
    const typeOf = ({type: own, element}) =>
        element ? `${own} (its samples are in ${element})` : own || undefined;
    const bytes = (header, of) =>
        ({header, value: row => row[of], format: formatCount, rises: true});
    const columns = [
        {...shareColumn, cell: row => row.samples > 0 && shareColumn.cell(row)},
        bytes("Offset", "offset"), bytes("Size", "size"),
        {header: "Field", value: row => row.name, cell: name},
        {header: "Type", value: typeOf}, samplesColumn, meanColumn,
    ];
    return sortableTable({id, columns, rows: entries, given: 1, length: 16}).element;
}

function layoutsCard(view) {
    const blocks = view.section.types.map((type, at) => {
        const entries = type.entries.map(readEntry), id = `type ${at}`;
        return disclosure(id, at === 0 || type.share >= NOTABLE_SHARE, [
            html("b", {}, formatPercent(type.share)), code(type.name),
            html("span.muted", {}, plural(type.size, "byte")),
        ], () => [type.advice && html("p", {}, type.advice), drawType(type, entries),
                  fieldTable(view, type, entries, id)]);
    });
    return blocks.length > 0 && card("layouts", "Struct layouts", unnarrowed(view), blocks,
        muted(`Each bar is ${page.lineSize} bytes: one cache line, if the ` +
              "object starts on one. A field's cost is its share of the type's."));
}

function layoutFinding({section}) {
    const type = section.types.find(({finding, share}) => finding && share >= NOTABLE_SHARE);
    return type && type.finding;
}
