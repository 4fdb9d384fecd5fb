// The entry point, look-ups on the carrier, and reports.

/** @import { Carrier, Finding, Report, Status } from "./index.js" */

import { briefing, describe } from "./host.js";

/** The model loop ended without a report. */
export class NoVerdict extends Error {}

/**
 * Makes the host's entry point, to export as `run`. An exception means that there is no verdict.
 * @param {(carrier: Carrier) => Report | Promise<Report>} work
 * @returns {(carrier: Carrier) => Promise<Report>}
 */
export const agent = (work) => async (carrier) => {
  try {
    return await work(carrier);
  } catch (error) {
    // A thrown string reaches the host as the `err` of `run`; anything else is a trap.
    const isBug = error instanceof Error && !(error instanceof NoVerdict);
    throw describe(error) + (isBug ? `\n${error.stack}` : "");
  }
};

/**
 * A setting that plugin.toml declares, with the user's value.
 * @param {Carrier} carrier
 * @param {string} name
 */
export function setting(carrier, name) {
  const entry = carrier.settings.find((entry) => entry.name === name);
  if (!entry) throw new Error(`plugin.toml declares no setting ${name}`);
  return entry.value;
}

/**
 * The task's text, with the user's steers.
 * @param {Carrier} carrier
 */
export function taskText(carrier) {
  const tasks = carrier.documents.filter(({ kind }) => kind === "task");
  return tasks.map(({ name }) => briefing.read(name)).join("\n\n");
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
