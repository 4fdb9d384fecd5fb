// The host's interfaces, and its errors. A component has only those that plugin.toml asks for.

export * as briefing from "triumvir:agent/briefing@{{wit}}";
export * as exec from "triumvir:agent/exec@{{wit}}";
export * as history from "triumvir:agent/history@{{wit}}";
export * as log from "triumvir:agent/log@{{wit}}";
export * as mcp from "triumvir:agent/mcp@{{wit}}";
export * as model from "triumvir:agent/model@{{wit}}";
export * as skills from "triumvir:agent/skills@{{wit}}";
export * as workspace from "triumvir:agent/workspace@{{wit}}";

/** @import { Error as Fault } from "triumvir:agent/types@{{wit}}" */

/**
 * What bundle.js puts in place of an interface that the component lacks. It denies every use.
 * @param {string} name
 */
export function unasked(name) {
  const get = () => {
    throw hostError("denied", `plugin.toml asks for no capability that gives \`${name}\``);
  };
  return new Proxy({}, { get });
}

/**
 * An exception like that of a failed host call.
 * @param {Fault["tag"]} tag
 * @param {string} val
 */
export const hostError = (tag, val) => Object.assign(new Error(val), { payload: { tag, val } });

/**
 * Why a host call failed. Other exceptions give nothing.
 * @param {unknown} error
 */
export const fault = (error) => /** @type {{ payload?: Fault } | undefined} */ (error)?.payload;

/**
 * An exception, as a model is told it.
 * @param {unknown} error
 */
export function describe(error) {
  const found = fault(error);
  if (found?.tag) return `${found.tag}: ${found.val}`;
  return (error instanceof Error && error.message) || String(error);
}
