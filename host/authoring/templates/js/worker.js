// Has a model read the repository to answer a question.

import { agent, session, setting } from "#triumvir";

export const run = agent((carrier) =>
  session(carrier, {
    prompt: setting(carrier, "prompt"),
    assignment: "Answer the question in the summary of `finish`.",
  }),
);
