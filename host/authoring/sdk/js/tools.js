// The tools through which a model looks at the worktree and changes it.

/** @import { Tool as Described, ToolCall } from "triumvir:agent/model@{{wit}}" */
/** @import { Fields } from "./calls.js" */
/** @import { Carrier, Report } from "./index.js" */

/**
 * A tool that an agent offers the model beside the usual ones.
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} description
 * @property {{ properties?: object, [keyword: string]: unknown }} schema A JSON Schema.
 * @property {(fields: Fields) => string | Report | Promise<string | Report>} call Its text, or its
 *   exception's, goes to the model. A report ends the session.
 */

import { argumentsOf, describeTool, flag, Malformed, number, rawArguments } from "./calls.js";
import { replace } from "./edit.js";
import { briefing, exec, fault, mcp, skills, workspace } from "./host.js";
import { clip, decode, encode, head, isCrlf, lines, size, toCrlf } from "./text.js";
import CATALOG from "./tools.json" with { type: "json" };

/** A coding CLI puts a prefix of its own before a name, which must then still be within 64. */
const NAME_CHARS = 44;
const INTERRUPTED = `The host was stopped while this command ran, and has now resumed. The command \
may have run in part, in full or not at all, and was not repeated. Check the state of the files \
before you run it again.`;

export class Toolbox {
  /** The bytes of one result. */
  budget = 0;

  /**
   * @param {Carrier} carrier
   * @param {Tool[]} own
   */
  constructor(carrier, own) {
    const hasSkills = carrier.documents.some(({ kind }) => kind === "skills");
    this.carrier = carrier;
    this.specs = CATALOG.tools
      .filter(({ name }) => hasSkills || name !== "skill")
      .filter(({ needs }) => needs.every((need) => carrier.granted.includes(need)));
    this.mcp = fitNames(carrier.granted.includes("mcp") ? mcp.listTools() : []);
    this.own = new Map(own.map((tool) => [tool.name, tool]));
  }

  /** @returns {Described[]} */
  offered() {
    return [
      ...this.specs.map(describeTool),
      ...[...this.mcp].map(([name, tool]) => ({ ...tool, name })),
      ...[...this.own.values()].map((tool) => ({ ...tool, schema: JSON.stringify(tool.schema) })),
    ];
  }

  /** @param {ToolCall} call */
  mayChange({ name }) {
    return this.own.has(name) || ["write", "edit"].includes(name.toLowerCase());
  }

  /**
   * An exception's text is for the model.
   * @param {ToolCall} call
   */
  async call(call) {
    const own = this.own.get(call.name);
    if (own) return own.call(argumentsOf(call, own.schema.properties));
    const served = this.mcp.get(call.name);
    if (!served) return this.callUsual(call.name.toLowerCase(), argumentsOf(call));
    const { content, isError } = mcp.call(served.name, JSON.stringify(rawArguments(call)));
    if (isError) throw clip(content, this.budget);
    return clip(content, this.budget);
  }

  /**
   * @param {string} name
   * @param {Fields} fields
   */
  callUsual(name, fields) {
    const text = (/** @type {string} */ field) => {
      const value = fields[field];
      if (typeof value === "string") return value;
      throw new Malformed(`\`${field}\` is required, as a string.`);
    };
    const optional = (/** @type {string} */ field) =>
      (typeof fields[field] === "string" && text(field)) || undefined;
    const names = this.specs.map((spec) => spec.name);
    switch (names.includes(name) && name) {
      case "bash":
        return this.bash(text("command"), number(fields.timeout_seconds) || undefined);
      case "read":
        return this.show(read(text("path")), fields);
      case "list": {
        const listing = workspace.listFiles(optional("path")?.replace(/^\.\/?$/, "") ?? "");
        return this.rows(listing.paths, listing.truncated);
      }
      case "search": {
        const found = workspace.search(text("pattern"), optional("glob"));
        return this.rows(found.hits.map(hitRow), found.truncated);
      }
      case "write":
        return this.write(text("path"), text("content"));
      case "edit": {
        const [path, old, fresh] = ["path", "old", "new"].map(text);
        const { edited, places } = replace(read(path), old, fresh, flag(fields.all));
        workspace.write(path, encode(edited));
        return `Edited ${path} at line ${places}.`;
      }
      case "read_document": {
        const wanted = text("name");
        if (!this.carrier.documents.some((document) => document.name === wanted)) {
          throw new Error("The briefing has no document of that name.");
        }
        return this.show(briefing.read(wanted), fields);
      }
      case "skill":
        return this.show(skills.read(text("name"), optional("path")), fields);
    }
    const all = [...names, ...this.mcp.keys(), "finish"];
    throw new Malformed(`You have no such tool. Yours are ${all.join(", ")}.`);
  }

  /**
   * @param {string} script
   * @param {number | undefined} timeoutSeconds
   */
  bash(script, timeoutSeconds) {
    try {
      const { status, output, stoppedBy } = exec.run({ script, timeoutSeconds });
      const stopped = stoppedBy ? ` (stopped: ${stoppedBy})` : "";
      return `exit status ${status}${stopped}\n${clip(output, this.budget)}`;
    } catch (error) {
      const found = fault(error);
      throw found?.tag === "interrupted" ? new Error(`${INTERRUPTED} (${found.val})`) : error;
    }
  }

  /**
   * The lines in the call's range that fit, numbered.
   * @param {string} text
   * @param {Fields} fields
   */
  show(text, fields) {
    const rows = lines(text);
    const start = number(fields.start_line) || 1;
    const end = Math.min(number(fields.end_line) || rows.length, rows.length);
    if (!rows.length) return "It is empty.";
    if (start > end) throw new Error(`That range is empty. The last line is ${rows.length}.`);
    let [shown, used] = ["", 0];
    for (let place = start; place <= end; place++) {
      if (place > start && used + size(rows[place - 1]) > this.budget) {
        return `${shown}[Of ${rows.length} lines. Go on with start_line ${place}.]`;
      }
      const row = `${place}\t${clip(rows[place - 1], this.budget)}\n`;
      shown += row;
      used += size(row);
    }
    return shown;
  }

  /**
   * @param {string[]} rows
   * @param {boolean} truncated
   */
  rows(rows, truncated) {
    if (!rows.length && !truncated) return "None.";
    const more = truncated ? "\n[There are more. Ask for less.]" : "";
    return clip(rows.join("\n"), this.budget) + more;
  }

  /**
   * @param {string} path
   * @param {string} content
   */
  write(path, content) {
    let crlf = false;
    try {
      crlf = this.carrier.granted.includes("read") && isCrlf(read(path));
    } catch {
      // It is new, or not text.
    }
    const bytes = encode(crlf ? toCrlf(content) : content);
    workspace.write(path, bytes);
    return `Wrote ${path} (${bytes.length} bytes).`;
  }
}

/** @param {string} path */
function read(path) {
  const bytes = workspace.read(path);
  try {
    return decode(bytes);
  } catch {
    throw new Error(`${path} is not UTF-8 text.`);
  }
}

/**
 * As it is in the file, so that it can be quoted to `edit`.
 * @param {{ path: string, line: number, text: string }} hit
 */
function hitRow({ path, line, text }) {
  const start = head(text, 300);
  return `${path}:${line}:${start}${start === text ? "" : "…"}`;
}

/**
 * MCP tools, under names that every model API takes.
 * @param {Described[]} tools
 */
function fitNames(tools) {
  /** @type {Map<string, Described>} */
  const named = new Map();
  for (const [index, tool] of tools.entries()) {
    const name = tool.name.replace(".", "__").replace(/[^A-Za-z0-9-]/gu, "_");
    const fits = name.length <= NAME_CHARS && !named.has(name);
    named.set(fits ? name : `${name.slice(0, NAME_CHARS - 5)}__${index}`, tool);
  }
  return named;
}
