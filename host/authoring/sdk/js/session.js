// The model loop: brief the model, run its calls, and end on its `finish`.

/** @import { Reply, ToolResult } from "triumvir:agent/model@{{wit}}" */
/** @import { Carrier, Report, Status, Tool } from "./index.js" */

/**
 * What the model is sent next. `flaw` is what made its reply unusable, if something did.
 * @typedef {{ results: ToolResult[], text?: string, flaw?: string }} Answer
 */

import { NoVerdict } from "./agent.js";
import { Briefing, Room, Worklog } from "./briefing.js";
import { Malformed } from "./calls.js";
import { FINISH, finishTool, reportIn } from "./finish.js";
import { describe, fault, log, model } from "./host.js";
import { gist } from "./text.js";
import { Toolbox } from "./tools.js";

/** Unusable replies in a row that are answered with a correction. */
const CORRECTIONS = 3;
/** Identical replies in a row after which the model is warned, and after which it is ended. */
const [REPEATS_WARNED, REPEATS_ENDED] = [4, 8];
const CONVERSATIONS = 8;
/** Openings, each smaller than the last, that may fail to fit. */
const OPENINGS = 3;

/** @type {Status[]} */
const WORKER_STATUSES = ["done", "done-with-concerns", "needs-context", "blocked"];
const LOST_CHANGE = `A change in the same reply failed, so this was not accepted. See to that, \
then call \`finish\` again.`;

/** The first message does not fit the model, even with the documents shrunk. */
export class TooLarge extends NoVerdict {
  message = `the task does not fit the model's context even with its documents shortened; split \
the task, or use a model with a larger context`;
}

/**
 * Whether the host asks for a ruling on a changed expectation.
 * @param {Carrier} carrier
 */
export const mustRule = (carrier) => carrier.extras.some(({ name }) => name === "ruling_needed");

/**
 * Offers the model the tools that the capabilities allow, until it calls `finish`.
 * `prompt` opens the system prompt, and `assignment` closes the first message.
 * @param {Carrier} carrier
 * @param {{ prompt: string, assignment: string, statuses?: Status[], tools?: Tool[] }} job
 * @returns {Promise<Report>}
 */
export async function session(carrier, job) {
  const { prompt, assignment, statuses = WORKER_STATUSES, tools = [] } = job;
  const [worklog, watch, room] = [new Worklog(), new Watch(), new Room()];
  try {
    const [briefing, toolbox] = [new Briefing(carrier), new Toolbox(carrier, tools)];
    const offered = [...toolbox.offered(), finishTool(statuses, mustRule(carrier))];
    for (let opened = 0; opened < CONVERSATIONS; opened++) {
      toolbox.budget = room.output();
      const conversation = model.Conversation.open(briefing.system(prompt, room), offered);
      try {
        let reply = conversation.send(
          [],
          briefing.opening(room) + assignment + worklog.summary(room),
        );
        if (reply.stop === "context-full") {
          room.halvings++;
          if (++room.misfits === OPENINGS) throw new TooLarge();
        }
        while (reply.stop !== "context-full") {
          const answer = correction(reply) ?? (await turn(reply, statuses, toolbox, worklog));
          if ("status" in answer) return answer;
          watch.observe(reply, answer);
          reply = conversation.send(answer.results, answer.text);
        }
      } finally {
        // This engine lacks `using`, and the bindings then name the method as they do here.
        conversation[
          /** @type {typeof Symbol.dispose} */ (Symbol.dispose ?? Symbol.for("dispose"))
        ]();
      }
      room.halvings++;
      log.note("The model's context is full; going on from a summary.");
    }
  } catch (error) {
    const found = fault(error);
    throw found ? new NoVerdict(found.val) : error;
  }
  throw new NoVerdict(
    `the model's context filled up ${CONVERSATIONS} times; split the task, or use a model with a \
larger context`,
  );
}

/**
 * @param {Reply} reply
 * @param {Status[]} statuses
 * @param {Toolbox} toolbox
 * @param {Worklog} worklog
 * @returns {Promise<Answer | Report>}
 */
async function turn({ text, calls }, statuses, toolbox, worklog) {
  worklog.said(text);
  const results = calls.map(({ id }) => ({ id, content: "", isError: true }));
  let [acted, lostChange] = [false, false];
  let flaw, conclusion, refusal;
  for (const [index, call] of calls.entries()) {
    // Its answer is known only once the other calls have run.
    if (call.name === FINISH) continue;
    const result = results[index];
    try {
      const outcome = await toolbox.call(call);
      if (typeof outcome === "string") Object.assign(result, { content: outcome, isError: false });
      else conclusion ??= outcome;
      acted = true;
    } catch (error) {
      result.content = describe(error);
      lostChange ||= toolbox.mayChange(call);
      if (error instanceof Malformed) {
        flaw = `it called \`${call.name}\` with ${gist(call.arguments, 300)} (${error.message})`;
      } else acted = true;
    }
    worklog.did(call, result);
  }
  if (conclusion) return conclusion;
  try {
    const report = reportIn(calls, statuses);
    if (report && !lostChange) return report;
    if (report) refusal = LOST_CHANGE;
  } catch (error) {
    refusal = describe(error);
  }
  if (!refusal) return { results, flaw: acted ? undefined : flaw };
  for (const [index, { name }] of calls.entries()) {
    if (name === FINISH) results[index].content = refusal;
  }
  return { results, flaw: `its \`finish\` was refused (${refusal})` };
}

/**
 * The answer to a reply that holds no call to run.
 * @param {Reply} reply
 * @returns {Answer | undefined}
 */
function correction({ stop, calls }) {
  if (stop === "cut-off") {
    const text = `Your reply hit the output limit, so none of its calls ran. Say less and take \
smaller steps; build a long file in several pieces.`;
    return { results: [], text, flaw: "its reply was cut off at the output limit" };
  }
  if (stop === "refused") {
    const text = `That reply was declined and nothing ran. Go on if you can. If this is work that \
you will not do, call \`finish\` with the status \`blocked\` and say why.`;
    return { results: [], text, flaw: "it refused to answer" };
  }
  if (calls.length) return undefined;
  const text = `Your reply called no tool. Nobody reads prose here, and it carries no verdict. Go \
on with a tool call, or call \`finish\` if you are through.`;
  return { results: [], text, flaw: "it replied without calling a tool" };
}

/** Ends a model that is getting nowhere. */
class Watch {
  flaws = 0;
  lastWords = "";
  lastCalls = "";
  repeats = 0;

  /**
   * @param {Reply} reply
   * @param {Answer} answer
   */
  observe({ text, calls }, answer) {
    if (answer.flaw) {
      if (text.trim()) this.lastWords = `. It said: ${gist(text, 600)}`;
      if (++this.flaws <= CORRECTIONS) return;
      const why = answer.flaw + this.lastWords;
      throw new NoVerdict(`the model gave no verdict after ${CORRECTIONS} corrections: ${why}`);
    }
    [this.flaws, this.lastWords] = [0, ""];

    const made = JSON.stringify(calls.map((call) => [call.name, call.arguments]));
    this.repeats = made === this.lastCalls ? this.repeats + 1 : 1;
    this.lastCalls = made;
    const same = `the same call ${this.repeats} times in a row`;
    if (this.repeats >= REPEATS_ENDED) {
      const call = `\`${calls[0].name}\` with ${gist(calls[0].arguments, 300)}`;
      throw new NoVerdict(`the model made ${same}: ${call}`);
    }
    if (this.repeats >= REPEATS_WARNED) {
      answer.text = `You have made ${same}, and at ${REPEATS_ENDED} you will be stopped. Try \
something else, or call \`finish\`.`;
    }
  }
}
