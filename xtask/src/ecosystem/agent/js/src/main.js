// Runs the template for its role, or the model loop with a tool of its own.

/** @import { Tool } from "#triumvir" */

import { addedLines, agent, report, review, session, setting, taskText } from "#triumvir";
import { run as implementer } from "./implementer.js";
import { run as reviewer } from "./reviewer.js";
import { run as worker } from "./worker.js";

/** @type {Tool} */
const shout = {
  name: "shout",
  description: "Says it louder.",
  schema: { type: "object", properties: { query: { type: "string" } } },
  async call({ query }) {
    if (typeof query !== "string") throw new Error("Say something.");
    return query === "stop" ? report("done", "Stopped.") : query.toUpperCase();
  },
};

export const run = agent((carrier) => {
  const { role } = carrier;
  if (setting(carrier, "way") === "template") {
    return (role === "implementer" ? implementer : role === "worker" ? worker : reviewer)(carrier);
  }
  if (role === "implementer") {
    return session(carrier, { prompt: "Work.", assignment: taskText(carrier), tools: [shout] });
  }
  const findings = addedLines(carrier)
    .filter(({ text }) => text.includes("odd"))
    .map((it) => ({ severity: 10, kind: "odd", message: it.text, file: it.file, line: it.number }));
  return review(carrier, { prompt: "Review.", findings, tools: [shout] });
});
