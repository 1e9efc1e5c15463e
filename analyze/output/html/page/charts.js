// What the charts share: colours, bars, tracks with a label, and reading by pointer or keyboard.
/* global html, svg, muted, page, showTip, hideTip, largest */
/* exported darkScheme, heatColour, bars, byteRow, track, inspectable, unprofiledNote */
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

// Wraps a drawing of `columns` by `rows` cells. The pointer, or the arrow keys, pick a cell:
// `describe` gives the lines of its tip, and a click or Enter calls `choose`.
function inspectable({label, columns, rows = 1, describe, choose = () => {}}, ...drawing) {
    const ARROWS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};
    const cursor = html("div.cursor", {style: {width: `${100 / columns}%`,
                                               height: `${100 / rows}%`}});
    const plot = html("div.plot", {tabindex: 0, role: "application", "data-key": `plot ${label}`,
                                   "aria-label": `${label}; the arrow keys read it`},
                      drawing, cursor);
    let column = 0, row = 0;
    function pick(toColumn, toRow) {
        column = Math.min(Math.max(Math.floor(toColumn), 0), columns - 1);
        row = Math.min(Math.max(Math.floor(toRow), 0), rows - 1);
        cursor.style.left = `${100 * column / columns}%`;
        cursor.style.top = `${100 * row / rows}%`;
        const box = cursor.getBoundingClientRect();
        showTip(box.x + box.width / 2, box.y + box.height / 2, describe(column, row));
    }
    function follow({clientX, clientY}) {
        const box = plot.getBoundingClientRect();
        pick((clientX - box.x) / box.width * columns, (clientY - box.y) / box.height * rows);
    }
    plot.onpointermove = plot.onpointerdown = follow;
    plot.onpointerleave = plot.onblur = hideTip;
    plot.onclick = () => choose(column, row);
    plot.onkeydown = event => {
        const arrow = ARROWS[event.key], stride = event.shiftKey ? 10 : 1;
        if (event.key === "Enter")
            choose(column, row);
        if (!arrow || event.altKey)
            return;
        event.preventDefault();
        pick(column + stride * arrow[0], row + stride * arrow[1]);
    };
    return plot;
}

function unprofiledNote({focus}) {
    if (!focus || focus.profile)
        return null;
    const kept = focus.facet.rows.filter(row => row.profile).length;
    return muted(`This shows all samples: only the first ${kept} ${focus.facet.nouns} have ` +
                 "charts of their own.");
}
