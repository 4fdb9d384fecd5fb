// Reads a unified diff, and deals it out in parts that lose no line.

/**
 * A line that the change adds, numbered as in the new file, and without its ending.
 * @typedef {{ file: string, number: number, text: string }} AddedLine
 */
/**
 * A line of a hunk, with its sign and its ending, and the numbers at which it stands.
 * @typedef {{ text: string, before: number, after: number }} Line
 */
/** @typedef {{ header: string, lines: Line[] }} Hunk */
/** @typedef {{ path: string, header: string, hunks: Hunk[] }} FileDiff */

import { encode, size } from "./text.js";

const LONGEST_HUNK_HEADER = 53;

/** Names a file that has a line too long for one part. */
export class Unsplittable extends Error {}

/** @param {string} diff */
function parse(diff) {
  /** @type {FileDiff[]} */
  const files = [];
  let [before, after] = [0, 0];
  for (const text of diff.match(/[^\n]*\n|[^\n]+/g) ?? []) {
    if (!files.length || text.startsWith("diff --git ")) {
      files.push({ path: "", header: "", hunks: [] });
    }
    const file = files[files.length - 1];
    const hunk = file.hunks.at(-1);
    const starts = text[0] === "@" && /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (starts) {
      [before, after] = starts.slice(1).map(Number);
      file.hunks.push({ header: text, lines: [] });
    } else if (hunk) {
      hunk.lines.push({ text, before, after });
      if (" -".includes(text[0])) before++;
      if (" +".includes(text[0])) after++;
    } else {
      file.header += text;
      const named = /^(?:\+\+\+|---) "?[^/]+\/(.*?)"?\s*$/s.exec(text);
      if (named) file.path = unescaped(named[1]);
    }
  }
  return files;
}

/**
 * Git spells a name's unusual bytes as C does, and always spells a backslash so.
 * @param {string} path
 */
function unescaped(path) {
  const bytes = path.split(/\\([0-3][0-7]{2}|.)/).flatMap((piece, index) => {
    if (index % 2 === 0) return [...encode(piece)];
    if (piece.length === 3) return Number.parseInt(piece, 8);
    return "abtnvfr".includes(piece) ? 7 + "abtnvfr".indexOf(piece) : piece.charCodeAt(0);
  });
  return new TextDecoder().decode(Uint8Array.from(bytes));
}

/**
 * @param {string} diff
 * @returns {AddedLine[]}
 */
export function added(diff) {
  return parse(diff).flatMap(({ path: file, hunks }) =>
    hunks
      .flatMap(({ lines }) => lines)
      .filter(({ text }) => text.startsWith("+"))
      .map(({ text, after }) => ({
        file,
        number: after,
        text: text.slice(1).replace(/[\r\n]+$/, ""),
      })),
  );
}

/**
 * Diffs of at most `limit` bytes. It keeps files together where it can, then hunks.
 * @param {string} diff
 * @param {number} limit
 */
export function split(diff, limit) {
  const pieces = parse(diff).flatMap(({ path, header, hunks }) => {
    const room = limit - size(header);
    if (room <= 0) throw new Unsplittable(path);
    const bodies = hunks.flatMap((hunk) => splitHunk(path, hunk, room));
    return pack(bodies, room).map((body) => header + body);
  });
  return pack(pieces, limit);
}

/**
 * Joins neighbours while they fit. There is always at least one result.
 * @param {string[]} pieces
 * @param {number} limit
 */
function pack(pieces, limit) {
  const packed = [""];
  let used = 0;
  for (const piece of pieces) {
    if (used && used + size(piece) > limit) {
      packed.push("");
      used = 0;
    }
    packed[packed.length - 1] += piece;
    used += size(piece);
  }
  return packed;
}

/** @param {Line[]} lines */
const body = (lines) => lines.map(({ text }) => text).join("");

/**
 * A new file is one hunk however long, so a hunk may have to become several.
 * @param {string} path
 * @param {Hunk} hunk
 * @param {number} room
 */
function splitHunk(path, { header, lines }, room) {
  const whole = header + body(lines);
  if (size(whole) <= room) return [whole];
  /** @type {Line[][]} */
  const runs = [];
  let left = 0;
  for (const line of lines) {
    const length = size(line.text);
    if (length > left) {
      runs.push([]);
      left = room - LONGEST_HUNK_HEADER;
    }
    left -= length;
    if (left < 0) throw new Unsplittable(path);
    runs[runs.length - 1].push(line);
  }
  return runs.map((run) => {
    const [old, fresh] = [" -", " +"].map((signs) =>
      run.filter(({ text }) => signs.includes(text[0])),
    );
    return `@@ -${run[0].before},${old.length} +${run[0].after},${fresh.length} @@\n${body(run)}`;
  });
}
