// The cache lines that threads contend for, with the verdicts of --sharing.
/* global html, card, code, muted, page, findRow, rowLink, sortableTable, disclosure, byteRow,
   shareColumn, formatCount, formatPercent, plural, sum, largest, unnarrowed */
/* exported contentionCard */
"use strict";

const dataOf = use => use.data && use.field ? `${use.data} (${use.field})` : use.data || use.field;

function drawLine({uses}) {
    const spans = [...new Set(uses.map(use => use.offset))].map(offset => {
        const here = uses.filter(use => use.offset === offset);
        const threads = new Set(here.flatMap(use => (use.threads || "").split(",")));
        const data = here[0].field || here[0].data || `+${offset}`;
        return {offset, size: largest(here.map(use => use.size || 1)),
                name: `${data}, tid ${[...threads].join(", ")}`,
                share: sum(here.map(use => use.share))};
    });
    const hottest = largest(spans.map(span => span.share));
    return byteRow("Line", spans.map(span => ({...span, heat: span.share / hottest})));
}

function useTable(view, {uses}, id) {
    function symbol(use) {
        const row = findRow(view.section, "code", use.symbol, use.binary);
        return row ? rowLink(view, row, `${id} ${uses.indexOf(use)}`) : use.symbol || "N/A";
    }
    const number = (header, of) => ({header, value: use => use[of], format: formatCount});
    const columns = [
        {...shareColumn, header: "Overhead"}, {...number("Offset", "offset"), rises: true},
        number("Size", "size"), {header: "Data", value: dataOf},
        {header: "Bytes", value: use => use.shared ? "shared" : "unshared"},
        {header: "Threads", value: use => use.threads},
        {header: "Function", value: use => use.symbol, cell: symbol},
        {header: "Line", value: use => use.srcline},
        number("Loads", "loads"), number("Stores", "stores"), number("HITM or peer", "transfers"),
    ].filter(column => uses.some(use => column.value(use) !== null));
    return sortableTable({id, columns, rows: uses}).element;
}

function contentionCard(view) {
    const {judged, lines, notes} = page.sharing;
    const blocks = lines.map((line, at) => disclosure(`line ${at}`, at === 0, [
        html("b", {}, formatPercent(line.share)), html("span.verdict", {}, line.verdict),
        line.data && code(line.data),
        html("span.muted", {}, `line ${line.address}, ${line.parties}`),
    ], () => [
        line.advice.map(sentence => html("p", {}, sentence)), drawLine(line),
        useTable(view, line, `line ${at}`),
        line.folded > 0 && muted(`And ${plural(line.folded, "cheaper use")}; see --sharing.`),
    ]));
    return card("sharing", "Contended cache lines", unnarrowed(view), blocks,
        muted(judged ? notes.map(note => `${note.sentence}. `)
            : "N/A: no sample could be judged."));
}
