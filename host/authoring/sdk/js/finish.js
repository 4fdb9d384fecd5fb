// The `finish` tool: lenient about the shape of a report, strict about its verdict.

/** @import { ToolCall } from "triumvir:agent/model@{{wit}}" */
/** @import { Finding, Report, Status } from "./index.js" */

import { argumentsOf, describeTool, flag, isObject, Malformed, number } from "./calls.js";
import CATALOG from "./tools.json" with { type: "json" };

export const FINISH = "finish";
const [MINOR, IMPORTANT, CRITICAL] = [20, 60, 90];
/** @type {[RegExp, number][]} */
const RATINGS = [
  [/^(minor|low|nit|info|suggestion)$/i, MINOR],
  [/^(important|major|medium|high|error)$/i, IMPORTANT],
  [/^(critical|blocker)$/i, CRITICAL],
];

/**
 * As models spell it.
 * @param {string} said
 */
const word = (said) => said.trim().toLowerCase().replace(/[- ]/g, "_");

/**
 * @param {Status[]} statuses
 * @param {boolean} mustRule
 */
export function finishTool(statuses, mustRule) {
  const { description, properties, ruling } = CATALOG.finish;
  const status = { type: "string", enum: statuses.map(word) };
  const more = mustRule ? { ruling } : {};
  return describeTool({
    name: FINISH,
    description,
    properties: { status, ...properties, ...more },
    required: ["status", "summary", ...Object.keys(more)],
  });
}

/**
 * The report in a reply's `finish` calls, if it has any. Throws `Malformed`.
 * @param {ToolCall[]} calls
 * @param {Status[]} statuses
 */
export function reportIn(calls, statuses) {
  let last;
  for (const call of calls.filter(({ name }) => name === FINISH)) {
    const report = parse(call, statuses);
    if (last && last.status !== report.status) {
      throw new Malformed("Your `finish` calls disagree. Call it once, with one status.");
    }
    last = report;
  }
  return last;
}

/**
 * @param {ToolCall} call
 * @param {Status[]} statuses
 * @returns {Report}
 */
function parse(call, statuses) {
  const fields = argumentsOf(call);
  const status = statuses.find((status) => word(status) === word(text(fields.status) ?? ""));
  if (!status) {
    const quoted = statuses.map((status) => `"${word(status)}"`);
    throw new Malformed(`In your role, \`status\` must be one of ${quoted.join(",")}.`);
  }
  const rejects = ["non-compliant", "changes-requested", "blocked"].includes(status);
  const ruling = text(fields.ruling);
  return {
    status,
    summary: text(fields.summary) ?? "",
    findings: items(fields.findings).flatMap((it) => finding(it, rejects ? IMPORTANT : MINOR)),
    concerns: items(fields.concerns).flatMap((item) => text(item) ?? []),
    debt: items(fields.debt).flatMap((item) => text(item) ?? []),
    expectsRed: flag(fields.expects_red),
    outputs: ruling ? [{ name: "ruling", value: word(ruling) }] : [],
  };
}

/**
 * A list, a list that was sent as a string of JSON, or one item.
 * @param {unknown} value
 * @returns {unknown[]}
 */
function items(value) {
  try {
    const parsed = typeof value === "string" ? JSON.parse(value) : value;
    return Array.isArray(parsed) ? parsed : [value];
  } catch {
    return [value];
  }
}

/** @param {unknown} value */
function text(value) {
  if (value === undefined || value === null) return undefined;
  return (typeof value === "string" ? value.trim() : JSON.stringify(value)) || undefined;
}

/**
 * @param {unknown} item
 * @param {number} unrated
 * @returns {Finding | []}
 */
function finding(item, unrated) {
  const fields = isObject(item) ? item : {};
  const first = (/** @type {string[]} */ ...names) =>
    names.map((name) => text(fields[name])).find(Boolean);
  const message =
    first("message", "description", "issue", "text", "summary", "title") ?? text(item);
  if (!message) return [];
  const { severity, kind } = fields;
  const rating = RATINGS.find(([words]) => typeof severity === "string" && words.test(severity));
  return {
    severity: rating?.[1] ?? Math.min(number(severity) ?? unrated, 100),
    kind: kind === "warning" || kind === "incomplete-proof" ? kind : "review",
    file: first("file", "path"),
    line: number(fields.line) || undefined,
    message,
    suggestion: first("suggestion", "fix"),
  };
}
