// What a Triumvir agent is built from: a model loop with its tools, and the review machinery.
// Later releases keep the names that this file exports.

/// <reference path="./markdown.d.ts" />

/** @typedef {import("triumvir:agent/types@{{wit}}").Carrier} Carrier */
/** @typedef {import("triumvir:agent/types@{{wit}}").Finding} Finding */
/** @typedef {import("triumvir:agent/types@{{wit}}").Report} Report */
/** @typedef {import("triumvir:agent/types@{{wit}}").Status} Status */
/** @typedef {import("./diff.js").AddedLine} AddedLine */
/** @typedef {import("./tools.js").Tool} Tool */

export { agent, report, setting, taskText } from "./agent.js";
export { briefing, exec, history, log, mcp, model, skills, workspace } from "./host.js";
export { addedLines, changedFiles, review, verdict } from "./review.js";
export { session } from "./session.js";
