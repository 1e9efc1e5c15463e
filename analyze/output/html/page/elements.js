// Builds the document. Strings only ever become text nodes, so no name can become markup.
/* exported html, svg, card, disclosure, muted, code, showTip, hideTip, narrowedNote,
   unnarrowed, estimateNote */
"use strict";

// `properties` are attributes, listeners (onclick) and `style`. Null and false are left out.
function fill(element, properties, children) {
    for (const [name, value] of Object.entries(properties)) {
        if (name === "style")
            Object.entries(value).forEach(entry => element.style.setProperty(...entry));
        else if (name.startsWith("on"))
            element.addEventListener(name.slice(2), value);
        else if (value !== null && value !== false)
            element.setAttribute(name, value);
    }
    element.append(...children.flat(Infinity).filter(child => child !== null && child !== false));
    return element;
}

// `selector` is a tag and its classes: "div.track.wide".
function html(selector, properties = {}, ...children) {
    const [tag, ...classes] = selector.split(".");
    const element = document.createElement(tag);
    if (classes.length)
        element.classList.add(...classes);
    return fill(element, properties, children);
}

function svg(tag, properties, ...children) {
    return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

function card(id, title, extras, ...children) {
    return html("section.card", {id, "aria-label": title, tabindex: -1},
                html("header", {}, html("h2", {}, title), extras), children);
}

// By id: whether the reader left it open.
const disclosed = new Map();

// A summary that opens. Its content is made only then.
function disclosure(id, openAtFirst, summary, makeContent) {
    const details = html("details", {}, html("summary", {"data-key": `summary ${id}`}, summary));
    function update() {
        if (details.open && details.children.length === 1)
            details.append(html("div", {}, makeContent()));
    }
    details.open = disclosed.has(id) ? disclosed.get(id) : openAtFirst;
    details.firstChild.onclick = () => void disclosed.set(id, !details.open);
    details.ontoggle = update;
    update();
    return details;
}

const muted = (...children) => html("p.muted", {}, children);
const code = text => html("code", {}, text);

// For a card's header: how its figures relate to the reader's choices.
const narrowedNote = choices => choices.length > 0 && html("span.badge", {}, "narrowed");
const unnarrowed = view => view.choices.length > 0 &&
    html("span.badge.whole", {title: "Your choices do not apply to this"}, "not narrowed");
const estimateNote = ({estimate}) => estimate && html("span.badge.estimate", {}, "≈ estimated");

// Shows lines of text beside a point of the window, on the side that has more room.
function showTip(x, y, [title, ...lines]) {
    const GAP = 14;
    const tip = document.getElementById("tip");
    tip.replaceChildren(html("b", {}, title),
                        ...lines.filter(Boolean).map(line => html("div", {}, line)));
    const left = x > innerWidth / 2 ? x - GAP - tip.offsetWidth : x + GAP;
    const top = y > innerHeight / 2 ? y - GAP - tip.offsetHeight : y + GAP;
    tip.style.transform =
        `translate(${Math.max(Math.min(left, innerWidth - tip.offsetWidth), 0)}px, ${top}px)`;
}

function hideTip() {
    document.getElementById("tip").replaceChildren();
}
