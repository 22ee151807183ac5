// Arrays from the server, as codec.py writes them. They are as fine as their pictures need; exact.js gets the rest.

/** @returns {Promise<Values | Stack>} */
export async function decode(blob, source) {
  const buffer = await new Response(blob.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  const { planes: layouts, gaps, ...facts } = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
  const [height, width, depth] = facts.shape;
  let offset = 4 + length;
  const planes = layouts.map(({ axes, bytes }) => {
    const stored = new Uint8Array(buffer, offset, bytes * height * width);
    offset += stored.length;
    return unfolded(stored, height * width, width, axes);
  });
  const missing = gaps ? planes.pop() : null;
  if (facts.components) return new Stack(facts, planes, missing, source);
  const levels = depth ? interleaved(planes) : new Uint16Array(planes[0].buffer);
  return { ...facts, source, stride: 1, plane: 0, levels: missing ? withGaps(new Float32Array(levels), missing) : levels };
}

function unfolded(stored, size, width, axes) {
  const plane = new Int16Array(size);
  for (let i = 0; i < Math.min(size, stored.length); i++) {
    const folded = stored.length > size ? stored[i] | (stored[size + i] << 8) : stored[i];
    plane[i] = (folded >> 1) ^ -(folded & 1);
  }
  if (axes.includes(0)) for (let i = width; i < size; i++) plane[i] += plane[i - width];
  if (axes.includes(1)) for (let row = 0; row < size; row += width) for (let i = row + 1; i < row + width; i++) plane[i] += plane[i - 1];
  return plane;
}

function interleaved([first, second, third]) {
  const levels = new Uint8Array(3 * first.length);
  for (let i = 0; i < first.length; i++) {
    levels[3 * i] = first[i];
    levels[3 * i + 1] = first[i] + second[i];
    levels[3 * i + 2] = first[i] + second[i] + third[i];
  }
  return levels;
}

function withGaps(levels, missing) {
  const depth = levels.length / missing.length;
  for (let i = 0; i < missing.length; i++) if (missing[i]) levels.fill(NaN, i * depth, (i + 1) * depth);
  return levels;
}

/** Values whose levels are worked out when they are first read, and again whenever `version` changes. */
function lazy(facts, compute, version = () => 0) {
  let [levels, made] = [null, null];
  const get = () => (made === version() ? levels : ([levels, made] = [compute(), version()])[0]);
  return Object.defineProperty({ low: 0, step: 1, ...facts }, "levels", { get, configurable: true });
}

export class Stack {
  constructor({ shape, mean, components, step, error }, planes, missing, source) {
    this.shape = shape;
    this.error = error;
    this.source = source;
    this.missing = missing;
    this.bytes = (2 * planes.length + 4 * shape[2]) * planes[0].length;
    /** For each plane: its mean, and the arrays to add to that, each with its factor. */
    this.recipes = mean.map((start, p) => ({ start, terms: [...components.map((row, k) => [planes[k], row[p]]), [planes[components.length + p], step]] }));
    /** @type {Values[]} */
    this.planes = mean.map((_, plane) => lazy({ shape: shape.slice(0, 2), error, source, stride: shape[2], plane }, () => this.rebuild(plane)));
  }

  rebuild(plane) {
    const { start, terms } = this.recipes[plane];
    const levels = new Float32Array(this.shape[0] * this.shape[1]).fill(start);
    for (const [array, factor] of terms) for (let i = 0; i < levels.length; i++) levels[i] += factor * array[i];
    return this.missing ? withGaps(levels, this.missing) : levels;
  }

  /** Each plane's mean over the pixels of a box that hold data. */
  meanOver(left, top, right, bottom) {
    const pixels = [];
    for (let y = top; y < bottom; y++) for (let i = y * this.shape[1] + left; i < y * this.shape[1] + right; i++) if (!this.missing?.[i]) pixels.push(i);
    const means = new Map();
    const mean = (array) => means.get(array) ?? means.set(array, pixels.reduce((sum, i) => sum + array[i], 0) / pixels.length).get(array);
    return this.recipes.map(({ start, terms }) => terms.reduce((sum, [array, factor]) => sum + factor * mean(array), start));
  }
}

/** @param {Values} first @param {Values} second @returns {Values} */
export function difference(first, second, absolute = false) {
  const combine = (a, b) => (absolute ? Math.abs(a - b) : a - b);
  const error = () => first.error + second.error;
  const compute = () => {
    const [a, b, levels] = [first.levels, second.levels, new Float32Array(first.levels.length)];
    for (let i = 0; i < levels.length; i++) levels[i] = combine(first.low + first.step * a[i], second.low + second.step * b[i]);
    return levels;
  };
  return Object.defineProperty(lazy({ shape: first.shape, parts: [first, second], combine }, compute, error), "error", { get: error });
}
