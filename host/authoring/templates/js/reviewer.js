// Checks a change against fixed rules, then has a model read it.

import { addedLines, agent, review, setting } from "#triumvir";

export const run = agent((carrier) => {
  const forbidden = setting(carrier, "forbidden").split(/\r?\n/).filter(Boolean);
  const findings = addedLines(carrier).flatMap(({ file, number, text }) =>
    forbidden
      .filter((entry) => text.includes(entry))
      .map((entry) => ({
        severity: 70,
        kind: "forbidden",
        message: `The change adds \`${entry}\`.`,
        file,
        line: number,
      })),
  );
  return review(carrier, { prompt: setting(carrier, "prompt"), findings });
});
