// One function's source lines and instructions: the chosen one, or else the one that ranks first.
/* global html, card, code, muted, page, choicesBut, rowChoice, isChosen, figuresBy, rowsOf,
   mainRow, rowLink, plainTable, figureColumns, narrowedNote, estimateNote, disclosure, plural,
   formatPercent, sum */
/* exported sourceCard */
"use strict";

function splitLine(srcline) {
    const colon = srcline.lastIndexOf(":");
    return {srcline, file: srcline.slice(0, colon), number: Number(srcline.slice(colon + 1))};
}

const styleOf = (view, row, figures) =>
    isChosen(view, row) ? "chosen" : figures && figures.samples ? null : "other";

// The tables whose cold rows the reader has asked for.
const unfolded = new Set();

// Keeps the rows within `reach` of a hot or chosen one. Each stretch of the others, and of the rows
// with a `gap` that the page does not hold, becomes one row that counts them.
function foldCold(entries, reach, noun) {
    const HOT_SHARE = 0.01, waiting = sum(entries.map(({wait}) => wait || 0));
    const isHot = ({share, wait, style}) =>
        share >= HOT_SHARE || wait > HOT_SHARE * waiting || style === "chosen";
    const rows = [];
    entries.forEach((entry, at) => {
        const near = entries.slice(Math.max(at - reach, 0), at + reach + 1);
        if (!("gap" in entry) && (unfolded.has(noun) || near.some(isHot))) {
            rows.push(entry);
            return;
        }
        const last = rows[rows.length - 1];
        const gap = ("gap" in entry ? entry.gap : 1) + (last && last.note ? rows.pop().gap : 0);
        rows.push({gap, note: gap ? `⋯ ${plural(gap, noun)}` : "⋯"});
    });
    return rows;
}

function listingTable(columns, entries, reach, noun) {
    const holder = html("div");
    function draw() {
        const rows = foldCold(entries, reach, noun);
        const [shown, all] = [rows, entries].map(list => list.filter(({row}) => row).length);
        const more = html("button.more", {"data-key": `unfold ${noun}`, onclick() {
            if (!unfolded.delete(noun))
                unfolded.add(noun);
            draw();
            holder.lastChild.focus();
        }}, unfolded.has(noun) ? `Fold the cold ${noun}s`
            : `Show ${plural(all - shown, `cold ${noun}`)} with samples`);
        holder.replaceChildren(plainTable(columns, rows),
                               ...shown < all || unfolded.has(noun) ? [more] : []);
    }
    draw();
    return holder;
}

// Inlined code counts for the user's own line, so these are the lines that led to the samples.
function sourceTable(view, listing, choices) {
    const {section} = view, {line: facet} = section.facet;
    const figuresAt = figuresBy(section, choices, ["line"], figuresBy(section, choices)().cost);
    const rows = new Map(listing.instructions.filter(({line}) => Number.isInteger(line))
        .map(({line}) => [facet.rows[line].name, facet.rows[line]]));
    const lines = [...new Set([...rows.keys(), ...Object.keys(listing.source)])].map(splitLine)
        .sort((a, b) => a.file.localeCompare(b.file) || a.number - b.number);
    const entries = lines.flatMap((line, at) => {
        const row = rows.get(line.srcline), figures = row && figuresAt(row.index);
        const sameFile = at && line.file === lines[at - 1].file;
        const gap = sameFile ? line.number - lines[at - 1].number - 1 : 0;
        return [...at && page.keepsSource && (gap || !sameFile) ? [{gap}] : [],
                {...line, ...figures, row, style: styleOf(view, row, figures)}];
    });
    const lineColumn = {
        header: "Line", kind: "main",
        cell: ({row, srcline}) => html("div.listed", {},
            row ? rowLink(view, row, "source") : code(srcline),
            html("code.text", {}, listing.source[srcline] || null)),
    };
    return listingTable(figureColumns(section, lineColumn), entries, 2, "line");
}

// Where an instruction comes from, what it accesses, and how.
function describeInstruction(section, {line, srcline, inlined, pattern}, data) {
    const own = line === null ? srcline : section.facet.line.rows[line].name;
    const place = inlined && own !== srcline ? `${own}, through ${inlined} (${srcline})`
        : inlined ? `${own} in ${inlined}` : own;
    return [place, ...data, pattern].filter(Boolean).join(" · ");
}

function instructionTable(view, listing, choices) {
    const {section} = view, {rows} = section.facet.instruction;
    const figuresAt =
        figuresBy(section, choices, ["instruction"], figuresBy(section, choices)().cost);
    const [fieldAt, dataAt] =
        ["field", "data"].map(id => mainRow(section, choices, id, "instruction"));
    const dataOf = place => [fieldAt(place), dataAt(place)].filter(Boolean).map(row =>
        row.facet.id === "field" && row.detail ? `${row.detailLabel}.${row.label}` : row.label);
    const entries = listing.instructions.map(entry => {
        if (typeof entry === "number")
            return {gap: entry};
        const row = rows[entry.row], figures = row && figuresAt(row.index);
        return {...entry, ...figures, row, style: styleOf(view, row, figures),
                about: row && describeInstruction(section, entry, dataOf(row.index))};
    });
    const instructionColumn = {
        header: "Instruction", kind: "main",
        cell: ({row, offset, text, about}) => html("div.listed", {},
            row ? rowLink(view, row, "source", `+${offset}`) : code(`+${offset}`),
            html("code.text", {}, text), about ? html("small", {}, about) : null),
    };
    const listed = sum(entries.map(({share}) => share || 0));
    return [listingTable(figureColumns(section, instructionColumn), entries, 3, "instruction"),
            listed > 0 && listed < 0.999 &&
                muted(`${formatPercent(1 - listed)} of the function's cost is at instructions ` +
                      "whose figures the page lacks; memrep --annotate has them."),
            listing.instructions.some(entry => entry.text === null) &&
                muted("The recording lacks this machine code; memrec --resolve adds that of hot " +
                      "functions, given their binary.")];
}

function sourceNote(listing) {
    if (!page.keepsSource)
        return muted("This page holds no source text. memrep --html FILE --keep-source adds it.");
    return !Object.keys(listing.source).length &&
        muted(`No source text: ${page.sourceProblem || "the recording does not name its file"}.`);
}

function sourceCard(view) {
    const {section} = view, TITLE = "Source and instructions";
    const listingOf = row => section.functions.find(listing => listing.row === row.index);
    const {rows} = rowsOf(view, section.facet.code);
    const {row} = rows.find(entry => isChosen(view, entry.row)) ||
                  rows.find(entry => listingOf(entry.row)) || rows[0] || {};
    if (!row || !section.functions.length)
        return null;
    const listing = listingOf(row), title = rowLink(view, row, "source");
    if (!listing)
        return card("source", TITLE, title,
                    muted("The page lists only the leading functions that have a name. " +
                          "memrep --annotate FUNCTION lists any other."));
    // A chosen line or instruction is marked among the others.
    const choices = [...choicesBut(view, "code", "line", "instruction"), rowChoice(row)];
    const hasLines = listing.instructions.some(({line}) => Number.isInteger(line));
    return card("source", TITLE,
        [title, html("span.muted", {}, "Cost is a share of the function's."),
         narrowedNote(choices.slice(0, -1)),
         estimateNote(figuresBy(section, choices, ["instruction"])(0))],
        hasLines && [sourceTable(view, listing, choices), sourceNote(listing)],
        disclosure("instructions", true, "Instructions",
                   () => instructionTable(view, listing, choices)));
}
