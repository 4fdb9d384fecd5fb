// Fitting text into a prompt, and keeping it from passing for anything else.
// Sizes are in bytes of UTF-8, as in the SDKs of the other languages.

/** @param {string} text */
export const encode = (text) => new TextEncoder().encode(text);

/**
 * Throws if the bytes are not UTF-8.
 * @param {Uint8Array} bytes
 */
export const decode = (bytes) =>
  new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);

/** @param {string} text */
export const size = (text) => encode(text).length;

/**
 * The nearest place, from `at` in the direction of `step`, that is not inside a character.
 * @param {Uint8Array} bytes
 * @param {number} at
 * @param {1 | -1} step
 * @returns {number}
 */
const boundary = (bytes, at, step) =>
  bytes[at] >> 6 === 2 ? boundary(bytes, at + step, step) : at;

/**
 * The longest start of `text` that fits.
 * @param {string} text
 * @param {number} budget
 */
export function head(text, budget) {
  const bytes = encode(text);
  return decode(bytes.subarray(0, boundary(bytes, budget, -1)));
}

/**
 * Without their endings.
 * @param {string} text
 */
export function lines(text) {
  const rows = text.split(/\r?\n/);
  return rows.at(-1) ? rows : rows.slice(0, -1);
}

/**
 * `text` within about `budget` bytes: its head and its tail, and a line on what is left out.
 * @param {string} text
 * @param {number} budget
 */
export function clip(text, budget) {
  const bytes = encode(text);
  if (bytes.length <= budget) return text;
  const start = boundary(bytes, budget >> 1, -1);
  const end = boundary(bytes, bytes.length - (budget >> 1), 1);
  const gap = `\n[… ${end - start} bytes left out …]\n`;
  return decode(bytes.subarray(0, start)) + gap + decode(bytes.subarray(end));
}

/**
 * The start of `text`, on one line.
 * @param {string} text
 * @param {number} budget
 */
export function gist(text, budget) {
  const start = head(text.trim(), budget);
  return start.trimEnd().replace(/\s+/g, " ") + (start === text.trim() ? "" : "…");
}

/**
 * `text` between tags whose name it does not contain, so that it cannot close them.
 * @param {string} label
 * @param {string} text
 */
export function enclose(label, text) {
  let mark = encode(text).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5);
  const tag = () => `${label}-${(mark >>> 0).toString(16).padStart(8, "0")}`;
  while (text.includes(tag())) mark += 1;
  return `<${tag()}>\n${text.endsWith("\n") ? text : `${text}\n`}</${tag()}>\n`;
}

/**
 * Whether every line of `text` ends in CRLF.
 * @param {string} text
 */
export const isCrlf = (text) => text.includes("\n") && !/(?<!\r)\n/.test(text);

/** @param {string} text */
export const toCrlf = (text) => text.replace(/\r?\n/g, "\r\n");
