// Exact-match editing, with errors that show the model how to get it right.

import { clip, isCrlf, lines, toCrlf } from "./text.js";

/**
 * `text` with `old` replaced by `fresh`, and the lines on which that happened.
 * @param {string} text
 * @param {string} old
 * @param {string} fresh
 * @param {boolean} all
 */
export function replace(text, old, fresh, all) {
  if (!old) throw new Error("`old` is empty. To create a file or replace all of it, use `write`.");
  if (old === fresh) throw new Error("`old` and `new` are the same, so nothing would change.");
  // `read` shows no carriage returns, so the model cannot be expected to send them.
  if (isCrlf(text) || (!text.includes(old) && text.includes(toCrlf(old)))) {
    [old, fresh] = [toCrlf(old), toCrlf(fresh)];
  }
  const around = text.split(old);
  if (around.length === 1) {
    throw new Error(`\`old\` is not in the file, so nothing changed. ${nearMiss(text, old)}`);
  }
  const lineAfter = (/** @type {number} */ pieces) =>
    around.slice(0, pieces).join(old).split("\n").length;
  const places = around
    .slice(1, 11)
    .map((_, index) => lineAfter(index + 1))
    .join(", ");
  if (!all && text.includes(old, around[0].length + 1)) {
    throw new Error(
      `\`old\` matches more than once (lines ${places}), so nothing changed. Add neighbouring \
lines to make it unique, or set \`all\`.`,
    );
  }
  return { edited: around.join(fresh), places };
}

/**
 * Shows the place that has the most lines in common with `old`, whitespace aside.
 * @param {string} text
 * @param {string} old
 */
function nearMiss(text, old) {
  const rows = lines(text);
  const wanted = lines(old.trim()).map((line) => line.trim());
  const likeness = rows.map(
    (_, start) => wanted.filter((line, at) => line && line === rows[start + at]?.trim()).length,
  );
  const best = likeness.reduce((one, other) => Math.max(one, other), 0);
  if (!best) return "Read the file again and copy the text exactly, without the line numbers.";
  const start = likeness.indexOf(best);
  return `It must match exactly, whitespace included. The closest text starts at line ${start + 1}:
${clip(rows.slice(start, start + wanted.length).join("\n"), 1_500)}`;
}
