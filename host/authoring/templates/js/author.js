// Has a model edit files and run commands until its task is done.

/** @import { Tool } from "./chat.js" */

import * as exec from "triumvir:agent/exec@{{wit}}";
import { write } from "triumvir:agent/workspace@{{wit}}";
import { agent, briefing } from "./agent.js";
import { converse, READ_TOOLS } from "./chat.js";

/** @type {Tool[]} */
const TOOLS = [
  ...READ_TOOLS,
  {
    name: "write_file",
    description: "Creates or replaces a file.",
    parameters: ["path", "contents"],
    run(path, contents) {
      write(path, new TextEncoder().encode(contents));
      return `wrote ${path}`;
    },
  },
  {
    name: "bash",
    description: "Runs a command in the repository, with no network.",
    parameters: ["command"],
    run(script) {
      const { output, status, stoppedBy } = exec.run({ script });
      return `${output}\n[exit status ${status}] ${stoppedBy ?? ""}`;
    },
  },
];

export const run = agent((carrier) =>
  converse(carrier, briefing(carrier), TOOLS, ["done", "done-with-concerns"]),
);
