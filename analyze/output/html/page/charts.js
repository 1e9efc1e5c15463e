// What the charts share: colours, bars, tracks with a label, and reading by pointer or keyboard.
/* global html, svg, page, go, withChoices, showTip, hideTip, largest */
/* exported darkScheme, heatColour, bars, byteRow, track, inspectable */
"use strict";

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

// From cold to hot. Each runs evenly away from its background, so it also reads without colour.
const RAMPS = {
    light: [[253, 222, 160], [250, 163, 84], [228, 90, 70], [160, 40, 110], [62, 18, 104]],
    dark: [[66, 36, 112], [148, 44, 128], [226, 82, 98], [252, 158, 96], [252, 246, 182]],
};

function heatColour(heat) {
    const ramp = darkScheme.matches ? RAMPS.dark : RAMPS.light;
    const position = Math.min(Math.max(heat || 0, 0), 1) * (ramp.length - 1);
    const stop = Math.min(Math.floor(position), ramp.length - 2);
    return ramp[stop].map((from, channel) =>
        Math.round(from + (ramp[stop + 1][channel] - from) * (position - stop)));
}

// Bars that fill their box. Each layer is [class, values]; they share a scale.
function bars(layers, gap = 0) {
    const LEAST_VISIBLE = 0.025;
    const top = largest(layers.flatMap(([, values]) => values));
    const outline = values => values.map((value, at) => !value ? ""
        : `M${at + gap / 2} 1v${-Math.max(value / top, LEAST_VISIBLE)}h${1 - gap}V1z`).join("");
    return svg("svg", {viewBox: `0 0 ${layers[0][1].length} 1`, preserveAspectRatio: "none"},
               layers.map(([name, values]) => svg("path", {class: name, d: outline(values)})));
}

// One cache line. Each span has an offset from its start, a size, a name, and a heat or null.
function byteRow(label, spans) {
    const percent = bytes => `${100 * bytes / page.lineSize}%`;
    const blocks = spans.map(({offset, size, name, heat, hole}) => {
        const start = Math.max(offset, 0), end = Math.min(offset + size, page.lineSize);
        const colour = heat === null ? {} : {background: `rgb(${heatColour(heat)})`};
        return start < end && html(`div.field${hole ? ".hole" : heat > 0.45 ? ".hot" : ""}`, {
            title: name, style: {left: percent(start), width: percent(end - start), ...colour},
            onclick: ({clientX, clientY}) => showTip(clientX, clientY, [name]),
        }, !hole && name);
    });
    return html("div.bytes", {}, label, html("div", {}, blocks));
}

// One line of a chart. The plots of a card's tracks are aligned.
function track(label, details, plot, aside = null) {
    return html("div.track", {},
                html("div.label", {}, html("b", {title: label}, label),
                     details.filter(Boolean).map(line => html("span", {title: line}, line))),
                plot, html("div.aside", {}, aside));
}

// By plot: the cell that was last picked, which outlasts a choice.
const cursors = new Map();

// Shades what lies outside a range of a plot's columns.
function rangeMark(columns) {
    const element = html("div.range", {hidden: ""});
    return {element, show(from, to) {
        element.hidden = false;
        element.style.left = `${100 * Math.min(from, to) / columns}%`;
        element.style.width = `${100 * (Math.abs(to - from) + 1) / columns}%`;
    }};
}

// A drag chooses a range. A click chooses a cell; a finger's first tap only reads it.
function followPointer(plot, {cursor, pickAt, extend, finish, choose}) {
    const LEAST_DRAG_PIXELS = 5;
    let press = null;
    plot.onpointerdown = event => {
        const {column, row} = cursor, wasRead = Boolean(document.getElementById("tip").firstChild);
        pickAt(event);
        const isAgain = wasRead && cursor.plot === plot && Math.abs(column - cursor.column) <= 1 &&
                        Math.abs(row - cursor.row) <= 1;
        cursor.plot = plot;
        press = event.button ? null : {x: event.clientX, column: cursor.column,
                                       chooses: event.pointerType !== "touch" || isAgain};
        plot.setPointerCapture(event.pointerId);
    };
    plot.onpointermove = event => {
        pickAt(event);
        if (press && (press.drags || Math.abs(event.clientX - press.x) >= LEAST_DRAG_PIXELS))
            press.drags = extend(press.column);
    };
    plot.onpointerup = () => {
        if (press && press.drags)
            finish(press.column);
        else if (press && press.chooses)
            choose();
        press = null;
    };
    plot.onpointercancel = () => void (press = null);
    plot.onpointerleave = ({pointerType}) => void (pointerType !== "touch" && hideTip());
}

// The arrows pick a cell, and Enter chooses it. Space starts a range, and Space or Enter ends it.
function followKeys(plot, {cursor, pick, extend, finish, cancel, choose}) {
    const ARROWS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};
    let anchor = null;
    plot.onkeydown = event => {
        const {key} = event, arrow = !event.altKey && ARROWS[key], stride = event.shiftKey ? 10 : 1;
        if (arrow) {
            pick(cursor.column + stride * arrow[0], cursor.row + stride * arrow[1]);
        } else if (anchor !== null && [" ", "Enter", "Escape"].includes(key)) {
            (key === "Escape" ? cancel : finish)(anchor);
            anchor = null;
        } else if (key === " ") {
            anchor = cursor.column;
        } else if (key === "Enter") {
            choose();
        } else {
            return;
        }
        event.preventDefault();
        if (anchor !== null && !extend(anchor))
            anchor = null;
    };
}

// Wraps a drawing of `columns` by `rows` cells. `describe` gives the lines of a cell's tip, and
// `choose` takes a click on it. The columns are places along `axis.dimension`, from `axis.start`.
function inspectable({label, columns, rows = 1, axis, describe, choose = () => {}}, ...drawing) {
    const {view, dimension, start = 0} = axis, range = rangeMark(columns);
    const chosen = view.choices.find(choice => choice.dimension === dimension);
    const cursor = cursors.get(label) || cursors.set(label, {column: 0, row: 0}).get(label);
    const mark =
        html("div.cursor", {style: {width: `${100 / columns}%`, height: `${100 / rows}%`}});
    const plot = html("div.plot", {
        tabindex: 0, role: "application", "data-key": `plot ${label}`, onblur: hideTip,
        "aria-label": `${label}; the arrow keys read it, and Space starts and ends a range`,
    }, drawing, html("div.shade", {}, range.element), mark);
    function place(column, row) {
        cursor.column = Math.min(Math.max(Math.floor(column), 0), columns - 1);
        cursor.row = Math.min(Math.max(Math.floor(row), 0), rows - 1);
        mark.style.left = `${100 * cursor.column / columns}%`;
        mark.style.top = `${100 * cursor.row / rows}%`;
    }
    const actions = {
        cursor,
        pick(column, row) {
            place(column, row);
            const box = mark.getBoundingClientRect();
            showTip(box.x + box.width / 2, box.y + box.height / 2,
                    describe(cursor.column, cursor.row));
        },
        pickAt({clientX, clientY}) {
            const box = plot.getBoundingClientRect();
            actions.pick((clientX - box.x) / box.width * columns,
                         (clientY - box.y) / box.height * rows);
        },
        // Returns whether there are samples to narrow.
        extend(anchor) {
            if (view.section.cubes)
                range.show(anchor, cursor.column);
            return Boolean(view.section.cubes);
        },
        finish: anchor => go(withChoices(view, [{
            dimension, first: start + Math.min(anchor, cursor.column),
            last: start + Math.max(anchor, cursor.column),
        }])),
        cancel: () => chosen ? range.show(chosen.first - start, chosen.last - start)
            : range.element.hidden = true,
        choose: () => choose(cursor.column, cursor.row),
    };
    actions.cancel();
    place(cursor.column, cursor.row);
    followPointer(plot, actions);
    followKeys(plot, actions);
    return plot;
}

// A finger does not leave, so its tip goes at a touch elsewhere, or when the page moves.
addEventListener("pointerdown", ({target}) => void (target.closest(".plot") || hideTip()));
addEventListener("touchmove", ({target}) => void (target.closest(".plot") || hideTip()));
