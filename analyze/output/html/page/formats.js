// How numbers are written. What was not measured is null, and reads N/A.
/* exported formatCount, formatPercent, formatLatency, formatBytes, formatDuration, formatMoment,
   plural, sum, largest, describeFigures */
"use strict";

const orAbsent = format => (value, ...rest) =>
    value === null || Number.isNaN(value) ? "N/A" : format(value, ...rest);

const formatCount = orAbsent(count => Math.round(count).toLocaleString("en-US"));

const formatPercent = orAbsent(share =>
    share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

const formatLatency = orAbsent(mean => mean.toFixed(1));

function inUnits(value, units, factor) {
    let unit = 0;
    for (; value >= factor && unit < units.length - 1; unit++)
        value /= factor;
    return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${units[unit]}`;
}

const formatBytes = bytes => inUnits(bytes, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"], 1024);

const formatDuration = orAbsent(ns => inUnits(ns, ["ns", "µs", "ms", "s"], 1000));

// In seconds, as --time takes them, with enough decimals to tell apart moments `step` ns apart.
function formatMoment(ns, step) {
    return `${(ns / 1e9).toFixed(Math.max(0, 9 - Math.floor(Math.log10(step))))} s`;
}

const plural = (count, noun, nouns = `${noun}s`) =>
    `${formatCount(count)} ${count === 1 ? noun : nouns}`;

// Phrases about what figuresBy gives.
function describeFigures({estimate, share, wait, samples}) {
    const about = estimate ? "about " : "";
    return [`${about}${formatPercent(share)} of the cost`, about + plural(samples, "sample"),
            ...wait === null ? [] : [`waits for ${about}${formatPercent(wait)} of all CPU time`]];
}

const sum = numbers => numbers.reduce((total, number) => total + number, 0);
const largest = numbers => numbers.reduce((most, number) => Math.max(most, number), 0);
