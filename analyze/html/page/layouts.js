// Structs, drawn as rows of a cache line each, with their fields coloured by cost.
/* global html, card, code, muted, page, findRow, rowLink, sortableTable, disclosure, byteRow,
   shareColumn, samplesColumn, meanColumn, formatCount, formatPercent, plural, sum, largest */
/* exported layoutsCard */
"use strict";

const MOST_LINES_DRAWN = 8;

// A type's fields, with the holes between and after them.
function entriesOf(type) {
    const entries = [];
    let end = 0;
    for (const field of [...type.fields, {offset: type.size, last: true}]) {
        if (field.offset > end)
            entries.push({offset: end, size: field.offset - end, name: "padding", hole: true});
        if (!field.last)
            entries.push({name: plural(field.count, "field"), ...field});
        end = field.offset + field.size;
    }
    return entries.map(entry => ({...entry, share: entry.cost / type.cost,
                                  kind: !entry.samples && "other"}));
}

// A long type is drawn only where its fields with samples start.
function linesToDraw(type, entries) {
    const count = Math.ceil(type.size / page.lineSize);
    if (count <= MOST_LINES_DRAWN)
        return [...Array(count).keys()];
    const hot = entries.filter(entry => entry.samples).sort((a, b) => b.cost - a.cost);
    return [...new Set(hot.map(entry => Math.floor(entry.offset / page.lineSize)))]
        .slice(0, MOST_LINES_DRAWN).sort((a, b) => a - b);
}

function drawType(type, entries) {
    const hottest = largest(entries.map(entry => entry.cost || 0));
    return linesToDraw(type, entries).map(line => line * page.lineSize).map(start =>
        byteRow(`+${start}`, entries.map(entry => ({
            ...entry,
            offset: entry.offset - start,
            heat: entry.samples ? entry.cost / hottest : null,
        }))));
}

function fieldTable(view, type, entries, id) {
    function name(entry) {
        const row = entry.samples && findRow(view.section, "field", entry.name, type.name);
        if (row)
            return rowLink(view, row, id);
        return entry.count === 1 ? code(entry.name) : entry.name;
    }
    const bytes = (header, of) =>
        ({header, value: row => row[of], format: formatCount, rises: true});
    const columns = [
        {...shareColumn, value: row => row.share || 0,
         cell: row => row.samples > 0 && shareColumn.cell(row)},
        bytes("Offset", "offset"), bytes("Size", "size"),
        {header: "Field", value: row => row.name, cell: name},
        {header: "Type", value: row => row.type || ""},
        samplesColumn, meanColumn,
    ];
    return sortableTable({id, columns, rows: entries, given: 1, length: 16}).element;
}

function layoutsCard(view) {
    const {types, total} = view.section;
    if (!types.length)
        return null;
    const blocks = types.map((type, at) => {
        const entries = entriesOf(type), id = `type ${at}`;
        const used = sum(type.fields.map(field => field.used));
        return disclosure(id, at === 0, [
            html("b", {}, formatPercent(type.cost / total)), code(type.name),
            html("span.muted", {}, `${plural(type.size, "byte")}; `,
                 `fields with samples take ${formatCount(used)}`),
        ], () => [drawType(type, entries), fieldTable(view, type, entries, id)]);
    });
    return card("layouts", "Struct layouts", null, blocks,
                muted(`Over all samples. Each bar is ${page.lineSize} bytes: one cache line, if ` +
                      "the object starts on one. A field's cost is its share of the type's."));
}
