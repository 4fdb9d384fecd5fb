// Looks up the dependencies that a change adds or upgrades in the OSV database.

/** @import { Carrier } from "#triumvir" */
/** @import { Dependency } from "./lockfiles.js" */

import { agent, changedFiles, history, setting, verdict } from "#triumvir";
import { readerFor } from "./lockfiles.js";

const API = "https://api.osv.dev/v1/querybatch";
/** The most queries that the API takes at once. */
const BATCH = 1000;

export const run = agent(async (carrier) => {
  const ignored = setting(carrier, "ignore").split(/\s+/);
  const added = addedDependencies(carrier);
  const advisories = await lookUp(added);
  const findings = added.flatMap(({ file, line, name, version }, index) => {
    const ids = advisories[index].filter((id) => !ignored.includes(id));
    if (!ids.length) return [];
    const message = `${name} ${version} is affected by ${ids.join(", ")}.`;
    const suggestion = `Choose another version; see https://osv.dev/vulnerability/${ids[0]}`;
    return { severity: 80, kind: "vulnerability", file, line, message, suggestion };
  });
  const summary = `New versions looked up: ${added.length}. Affected: ${findings.length}.`;
  return verdict(carrier, summary, findings);
});

/** @param {Carrier} carrier */
function addedDependencies(carrier) {
  const { change } = carrier;
  if (!change) throw new Error("there is no change to review");
  return changedFiles(carrier).flatMap(({ path, oldPath, kind }) => {
    if (kind === "deleted") return [];
    const known = new Set(
      kind === "added" ? [] : pinned(change.preTaskSha, oldPath ?? path).keys(),
    );
    return [...pinned(change.headSha, path)].flatMap(([key, dependency]) =>
      known.has(key) ? [] : { ...dependency, file: path },
    );
  });
}

/**
 * @param {string} commit
 * @param {string} path
 */
function pinned(commit, path) {
  const found = readerFor(path)?.(new TextDecoder().decode(history.show(commit, path))) ?? [];
  return new Map(found.map((it) => [`${it.name}@${it.version}`, it]));
}

/**
 * The ids of each one's advisories.
 * @param {Dependency[]} dependencies
 */
async function lookUp(dependencies) {
  const all = dependencies.map(({ ecosystem, name, version }) => ({
    /** @type {object} */
    query: { package: { ecosystem, name }, version },
    /** @type {string[]} */
    ids: [],
  }));
  const pending = [...all];
  while (pending.length) {
    const batch = pending.splice(0, BATCH);
    const response = await fetch(API, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ queries: batch.map(({ query }) => query) }),
    });
    // An exception stops the review, so an outage approves nothing.
    if (!response.ok) throw new Error(`OSV answered with the status ${response.status}`);
    /** @type {{ results: { vulns?: { id: string }[], next_page_token?: string }[] }} */
    const { results } = await response.json();
    for (const [index, { query, ids }] of batch.entries()) {
      const { vulns = [], next_page_token: token } = results[index];
      ids.push(...vulns.map(({ id }) => id));
      if (token) pending.push({ query: { ...query, page_token: token }, ids });
    }
  }
  return all.map(({ ids }) => ids);
}
