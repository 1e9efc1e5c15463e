// The bar that lists the reader's choices, each of which can be taken back.
/* global html, go, choicesBut, figuresBy, describeColumns, describeBuckets, describeFigures */
/* exported choicesBar */
"use strict";

function describeChoice(section, {dimension, first, last, row}) {
    if (row)
        return [row.facet.noun, row.label];
    return [dimension, dimension === "time" ? describeColumns(first, last)
        : describeBuckets(section.buckets, first, last)];
}

function choicesBar(view) {
    const {section, choices} = view;
    const chips = choices.map(choice => {
        const [noun, name] = describeChoice(section, choice);
        return html("button.chip", {
            "data-key": `chip ${choice.dimension}`,
            "aria-label": `Take back the choice of the ${noun} ${name}`,
            onclick: () => go({section, choices: choicesBut(view, choice.dimension)}),
        }, html("span", {}, noun), html("code", {}, name));
    });
    return choices.length > 0 && html("div.focus", {role: "status"},
        "Only", chips,
        html("span.figures", {}, describeFigures(figuresBy(section, choices)()).join(", ")),
        html("button.all", {"data-key": "show all", title: "Esc takes back the last choice",
                            onclick: () => go({section, choices: []})}, "Show all"));
}
