// Describes tools to a model, and reads its calls in the shapes that models give them.

/** @import { ToolCall } from "triumvir:agent/model@{{wit}}" */
/** @typedef {Record<string, unknown>} Fields */

import CATALOG from "./tools.json" with { type: "json" };

const LARGEST_NUMBER = 2 ** 32 - 1;

/** The call itself was wrong. With any other exception, it was sound and did not succeed. */
export class Malformed extends Error {}

/** @param {{ name: string, description: string, properties: object, required: string[] }} spec */
export function describeTool({ name, description, properties, required }) {
  return { name, description, schema: JSON.stringify({ type: "object", properties, required }) };
}

/**
 * @param {unknown} value
 * @returns {value is Fields}
 */
export const isObject = (value) => typeof value === "object" && !!value && !Array.isArray(value);

/**
 * @param {string} text
 * @returns {unknown}
 */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Malformed(`The arguments are not valid JSON: ${error}.`);
  }
}

/**
 * As the model wrote them.
 * @param {ToolCall} call
 */
export function rawArguments(call) {
  const outer = parse(call.arguments.trim() || "{}");
  // Some models encode the object twice.
  const value = typeof outer === "string" ? parse(outer) : outer;
  if (!isObject(value)) throw new Malformed("The arguments must be a JSON object.");
  return value;
}

/**
 * With our names for those that models bring from other agents' tools.
 * @param {ToolCall} call
 * @param {object} declared The tool's own names, which are no aliases.
 */
export function argumentsOf(call, declared = {}) {
  const fields = rawArguments(call);
  for (const [usual, name] of Object.entries(CATALOG.aliases)) {
    if (usual in fields && !(usual in declared)) {
      if (!(name in fields)) fields[name] = fields[usual];
      delete fields[usual];
    }
  }
  return fields;
}

/**
 * A truth value, also when it comes as a string.
 * @param {unknown} value
 */
export const flag = (value) => value === true || value === "true";

/**
 * A whole number, also when it comes as a string.
 * @param {unknown} value
 */
export function number(value) {
  if (typeof value === "number") return Math.trunc(Math.min(Math.max(value, 0), LARGEST_NUMBER));
  const isWhole = typeof value === "string" && /^\+?\d+$/.test(value.trim());
  return isWhole && Number(value) <= LARGEST_NUMBER ? Number(value) : undefined;
}
