// Has a model edit files and run commands until its task is done.

import { agent, session, setting } from "#triumvir";

export const run = agent((carrier) =>
  session(carrier, {
    prompt: setting(carrier, "prompt"),
    assignment: "Carry out the task, then call `finish`.",
  }),
);
