// Adds up the cells of the cubes that cube.c writes. Every figure on the page comes from here.
/* exported FIGURE, readCube, addUp */
"use strict";

// As `enum figure`. From `stages` on, each stage has its accesses and then their total.
const FIGURE = {
    cost: 0, heat: 1, wait: 2, samples: 3, accesses: 4, latency: 5, probed: 6, timings: 7,
    stages: 8,
};

// A column's length in bytes says how its values are stored.
function readColumn(text, cells) {
    const characters = atob(text), bytes = new Uint8Array(characters.length || cells);
    for (let at = 0; at < characters.length; at++)
        bytes[at] = characters.charCodeAt(at);
    const types = {1: Uint8Array, 2: Uint16Array, 4: Float32Array, 8: Float64Array};
    return new types[bytes.length / cells || 1](bytes.buffer);
}

// `dimensions` names those of `enum dimension`.
function readCube({cells, estimate, places, figures}, dimensions) {
    return {
        cells, estimate,
        places: new Map(places.flatMap((text, at) =>
            text === null ? [] : [[dimensions[at], readColumn(text, cells)]])),
        figures: figures.map(text => readColumn(text, cells)),
    };
}

// Totals the cells that pass every choice, a range {dimension, first, last}, in the first cube that
// can. `by` names up to two dimensions, and `at` takes a place along each.
function addUp(cubes, choices, by = [], lastFigure = FIGURE.timings) {
    const PLACES = 1 << 12, needed = [...by, ...choices.map(choice => choice.dimension)];
    const cube = cubes.find(({places, figures}) =>
        figures.length > lastFigure && needed.every(dimension => places.has(dimension)));
    const tests = choices.map(choice => ({...choice, column: cube.places.get(choice.dimension)}));
    const [major, minor] = by.map(dimension => cube.places.get(dimension));
    const totals = new Map(), zeros = cube.figures.map(() => 0);
    for (let cell = 0; cell < cube.cells; cell++) {
        if (!tests.every(({column, first, last}) => column[cell] >= first && column[cell] <= last))
            continue;
        const key = (major ? major[cell] * PLACES : 0) + (minor ? minor[cell] : 0);
        const sums = totals.get(key) || totals.set(key, zeros.slice()).get(key);
        for (let figure = 0; figure < sums.length; figure++)
            sums[figure] += cube.figures[figure][cell];
    }
    return {
        estimate: cube.estimate,
        at: (first = 0, second = 0) => totals.get(first * PLACES + second) || zeros,
    };
}
