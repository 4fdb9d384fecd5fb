// A model that works with tools until it calls `finish`. It needs `model` and `read`.

/** @import { Carrier, Finding, Report, Status } from "triumvir:agent/types@{{wit}}" */

import { note } from "triumvir:agent/log@{{wit}}";
import { Conversation } from "triumvir:agent/model@{{wit}}";
import { listFiles, read, search } from "triumvir:agent/workspace@{{wit}}";
import { describe, report, setting } from "./agent.js";

const MAX_TURNS = 60;

/**
 * Something that the model may call. `run` gets one string for each parameter.
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} description
 * @property {string[]} parameters
 * @property {(...values: string[]) => string} run
 */

/** @type {Tool[]} */
export const READ_TOOLS = [
  {
    name: "read_file",
    description: "Reads a file.",
    parameters: ["path"],
    run: (path) => new TextDecoder().decode(read(path)),
  },
  {
    name: "list_files",
    description: "Lists the files under a folder; '' is the root.",
    parameters: ["folder"],
    run(folder) {
      const { paths, truncated } = listFiles(folder);
      return paths.join("\n") + (truncated ? "\n(and more)" : "");
    },
  },
  {
    name: "search",
    description: "Finds the lines that match a regular expression.",
    parameters: ["pattern"],
    run(pattern) {
      const { hits, truncated } = search(pattern, undefined);
      const lines = hits.map((hit) => `${hit.path}:${hit.line}: ${hit.text}`);
      return lines.join("\n") + (truncated ? "\n(and more)" : "");
    },
  },
];

/** @param {Tool} tool */
function offer({ name, description, parameters }) {
  const properties = Object.fromEntries(parameters.map((name) => [name, { type: "string" }]));
  const schema = { type: "object", properties, required: parameters };
  return { name, description, schema: JSON.stringify(schema) };
}

/** @param {Map<string, Status>} statuses */
function finishTool(statuses) {
  const finding = {
    type: "object",
    properties: {
      severity: { type: "integer", minimum: 0, maximum: 100 },
      message: { type: "string" },
      file: { type: "string" },
      line: { type: "integer", minimum: 1 },
    },
    required: ["severity", "message"],
  };
  const schema = {
    type: "object",
    properties: {
      status: { type: "string", enum: [...statuses.keys()] },
      summary: { type: "string" },
      findings: { type: "array", items: finding },
    },
    required: ["status", "summary"],
  };
  const description = "Gives your answer and ends the work.";
  return { name: "finish", description, schema: JSON.stringify(schema) };
}

/**
 * @param {Record<string, unknown>} given What the model wrote.
 * @param {string} name
 * @returns {string}
 */
function text(given, name) {
  const value = given[name];
  if (typeof value !== "string") throw new Error(`${name} must be a string`);
  return value;
}

/**
 * @param {Record<string, unknown>} given
 * @returns {Finding}
 */
function finding(given) {
  if (typeof given.severity !== "number") throw new Error("severity must be a number");
  return {
    severity: Math.max(0, Math.min(100, given.severity)),
    kind: "review",
    message: text(given, "message"),
    file: given.file ? text(given, "file") : undefined,
    line: Number(given.line) || undefined,
  };
}

/**
 * Has the model do `task`, and finish with one of `answers` or say why it cannot.
 * @param {Carrier} carrier
 * @param {string} task
 * @param {Tool[]} tools
 * @param {Status[]} answers
 * @returns {Report}
 */
export function converse(carrier, task, tools, answers) {
  if (!carrier.granted.includes("model")) return report("blocked", "This agent needs a model.");
  /** @type {Status[]} */
  const allowed = [...answers, "needs-context", "blocked"];
  const statuses = new Map(allowed.map((status) => [status.replaceAll("-", "_"), status]));
  const offered = [...tools.map(offer), finishTool(statuses)];
  const conversation = Conversation.open(setting(carrier, "prompt"), offered);
  let reply = conversation.send([], task);
  for (let turn = 0; turn < MAX_TURNS; turn++) {
    if (reply.stop === "refused" || reply.stop === "context-full") {
      throw new Error(`the model stopped: ${reply.stop}`);
    }
    const results = [];
    for (const call of reply.calls) {
      note(`calling ${call.name}`);
      try {
        const given = JSON.parse(call.arguments);
        if (call.name === "finish") {
          const status = statuses.get(given.status);
          if (!status) throw new Error("that status is not on offer");
          return report(status, text(given, "summary"), (given.findings ?? []).map(finding));
        }
        const tool = tools.find((tool) => tool.name === call.name);
        if (!tool) throw new Error("there is no such tool");
        const content = tool.run(...tool.parameters.map((name) => text(given, name)));
        results.push({ id: call.id, content, isError: false });
      } catch (error) {
        results.push({ id: call.id, content: describe(error), isError: true });
      }
    }
    reply = conversation.send(results, results.length ? undefined : "Call a tool, or finish.");
  }
  throw new Error(`the model did not finish in ${MAX_TURNS} turns`);
}
