// What every agent needs: its settings, its briefing and a report.

/** @import { Carrier, Finding, Report, Status } from "triumvir:agent/types@{{wit}}" */

import { read } from "triumvir:agent/briefing@{{wit}}";

/**
 * Makes the host's entry point. An exception in `work` means that there is no verdict.
 * @param {(carrier: Carrier) => Report} work
 * @returns {(carrier: Carrier) => Report}
 */
export function agent(work) {
  return (carrier) => {
    try {
      return work(carrier);
    } catch (error) {
      // A thrown string reaches the host as the `err` of `run`; anything else is a trap.
      throw `${describe(error)}\n${error instanceof Error ? error.stack : ""}`;
    }
  };
}

/**
 * An exception in words. A failed host call keeps its reason in `payload`.
 * @param {unknown} error
 * @returns {string}
 */
export function describe(error) {
  return error instanceof Error && "payload" in error
    ? JSON.stringify(error.payload)
    : String(error);
}

/**
 * A setting that `plugin.toml` declares, with the user's value.
 * @param {Carrier} carrier
 * @param {string} name
 * @returns {string}
 */
export function setting(carrier, name) {
  const entry = carrier.settings.find((entry) => entry.name === name);
  if (!entry) throw new Error(`plugin.toml declares no setting ${name}`);
  return entry.value;
}

/**
 * The task and all that came with it, as text for a model.
 * @param {Carrier} carrier
 * @returns {string}
 */
export function briefing(carrier) {
  return [
    `# ${carrier.taskSubject}`,
    carrier.sceneSet,
    carrier.crossTaskContext,
    ...carrier.extras.map((extra) => `## ${extra.name}\n${extra.value}`),
    ...carrier.documents.map((item) => `## ${item.about}\n${read(item.name)}`),
    ...carrier.hostFindings.map((found) => `Found by the host: ${found.message}`),
    ...carrier.earlierFindings.map((found) => `Found earlier: ${found.message}`),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/**
 * A report with no concerns, debt or outputs.
 * @param {Status} status
 * @param {string} summary
 * @param {Finding[]} findings
 * @returns {Report}
 */
export function report(status, summary, findings = []) {
  return { status, summary, findings, concerns: [], debt: [], expectsRed: false, outputs: [] };
}
