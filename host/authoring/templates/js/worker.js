// Has a model read the repository to answer a question.

import { agent, briefing } from "./agent.js";
import { converse, READ_TOOLS } from "./chat.js";

export const run = agent((carrier) => converse(carrier, briefing(carrier), READ_TOOLS, ["done"]));
