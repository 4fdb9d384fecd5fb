// What reviewers need. It uses the `history` capability.

/** @import { Carrier, Change, Finding, Report, Status } from "triumvir:agent/types@{{wit}}" */

import { changedFiles, diff } from "triumvir:agent/history@{{wit}}";
import { report } from "./agent.js";

/** A finding of this severity or more sends the change back. */
const IMPORTANT = 40;

/**
 * How this role accepts, and how it rejects.
 * @param {Carrier} carrier
 * @returns {[Status, Status]}
 */
export function verdicts(carrier) {
  return carrier.role === "spec-reviewer"
    ? ["compliant", "non-compliant"]
    : ["approved", "changes-requested"];
}

/**
 * Accepts the change unless a finding is important.
 * @param {Carrier} carrier
 * @param {string} summary
 * @param {Finding[]} findings
 * @returns {Report}
 */
export function verdict(carrier, summary, findings) {
  const [accept, reject] = verdicts(carrier);
  const important = findings.some((finding) => finding.severity >= IMPORTANT);
  return report(important ? reject : accept, summary, findings);
}

/**
 * Every line of text that the change adds, numbered as in the new file.
 * @param {Change} change
 * @returns {Generator<{file: string, line: number, text: string}>}
 */
export function* addedLines({ preTaskSha, headSha }) {
  for (const { path } of changedFiles(preTaskSha, headSha)) {
    let line;
    for (const text of diff(preTaskSha, headSha, path).split("\n")) {
      const hunk = /^@@ \S+ \+(\d+)/.exec(text);
      if (hunk) {
        line = Number(hunk[1]);
      } else if (line !== undefined && /^[+ ]/.test(text)) {
        if (text.startsWith("+")) yield { file: path, line, text: text.slice(1) };
        line += 1;
      }
    }
  }
}
