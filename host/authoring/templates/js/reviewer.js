// Checks a change against fixed rules, then has a model read it.

import { diff } from "triumvir:agent/history@{{wit}}";
import { agent, briefing, setting } from "./agent.js";
import { converse, READ_TOOLS } from "./chat.js";
import { addedLines, verdict, verdicts } from "./review.js";

export const run = agent((carrier) => {
  const { change } = carrier;
  if (!change) throw new Error("there is no change to review");
  const forbidden = setting(carrier, "forbidden").split("\n").filter(Boolean);
  const findings = [...addedLines(change)].flatMap(({ file, line, text }) =>
    forbidden
      .filter((entry) => text.includes(entry))
      .map((entry) => ({
        severity: 70,
        kind: "forbidden",
        file,
        line,
        message: `adds \`${entry}\``,
      })),
  );
  if (findings.length) return verdict(carrier, "The change adds forbidden text.", findings);
  if (!carrier.granted.includes("model")) {
    return verdict(carrier, "Checked by rules only.", carrier.hostFindings);
  }
  const patch = diff(change.preTaskSha, change.headSha, undefined);
  const task = `${briefing(carrier)}\n\n## The diff\n${patch}`;
  return converse(carrier, task, READ_TOOLS, verdicts(carrier));
});
