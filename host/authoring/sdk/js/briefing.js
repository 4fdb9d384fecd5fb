// Turns the carrier, its documents and the work so far into a system prompt and a first message.

/** @import { Carrier } from "./index.js" */

import { briefing } from "./host.js";
import SETTING from "./setting.md";
import { clip, enclose, gist, lines, size } from "./text.js";

// The bytes that the documents which may be shortened share. The budgets are apart, so that the
// system prompt is the same for every task and a provider can cache it.
const SYSTEM_BUDGET = 64_000;
const OPENING_BUDGET = 48_000;
const SUMMARY_BUDGET = 24_000;

/**
 * Each kind's rank and heading. What changes least comes first, up to STABLE in the system prompt.
 * @type {Map<string, [number, string]>}
 */
const KINDS = new Map([
  ["instructions", [0, "The user's instructions for your role, which you follow"]],
  ["standing", [1, "The project's standing guidance"]],
  ["skills", [1, "Skills"]],
  ["preamble", [2, "The plan's preamble, which binds every task"]],
  ["result", [3, "The result of an earlier task"]],
  ["task", [4, "The task"]],
  ["answer", [5, "A person's answer, which settles the question that was raised"]],
  ["tests", [6, "The host's own test run"]],
  ["repair", [7, "Why the last attempt was rejected"]],
]);
const STABLE = 2;

/** How much text goes into a conversation. It tightens each time that one overflows. */
export class Room {
  halvings = 0;
  /** Openings that did not fit. */
  misfits = 0;

  /** @param {number} budget */
  of(budget) {
    return budget >> Math.min(this.halvings, 5);
  }

  /** The bytes of one tool result. */
  output() {
    return Math.max(this.of(24_000), 2_000);
  }

  /** @param {string} kind */
  keepsWhole(kind) {
    // A repair brief gives way only once shrinking all the rest has failed.
    if (kind === "repair") return this.misfits < 2;
    return ["task", "instructions", "answer"].includes(kind);
  }
}

export class Briefing {
  /** @param {Carrier} carrier */
  constructor(carrier) {
    this.carrier = carrier;
    this.documents = carrier.documents
      .filter(({ kind }) => kind !== "reference")
      .map((document) => {
        const [rank, heading] = KINDS.get(document.kind) ?? [3, "Background"];
        return { ...document, rank, heading, text: briefing.read(document.name) };
      })
      .sort((one, other) => one.rank - other.rank);
  }

  /**
   * @param {string} prompt
   * @param {Room} room
   */
  system(prompt, room) {
    return `${prompt.trimEnd()}\n\n${SETTING}\n${this.inline(true, SYSTEM_BUDGET, room)}`;
  }

  /** @param {Room} room */
  opening(room) {
    const { carrier } = this;
    const named = carrier.documents.filter(({ kind }) => kind === "reference");
    const facts = [
      ["Task", carrier.taskId],
      ["Subject", carrier.taskSubject],
      ["Mode", carrier.mode],
      ["Where it stands", carrier.sceneSet],
      ["So far", carrier.crossTaskContext],
      ...carrier.extras.map(({ name, value }) => [name, value]),
      ...named.map(({ name, about }) => [
        "To read with `read_document` if you need it",
        `\`${name}\`. ${about}`,
      ]),
    ]
      .filter(([, value]) => value.trim())
      .map(([name, value]) => `${name}: ${clip(value.trim(), room.of(32_000))}\n`);
    return `${facts.join("")}\n${this.inline(false, OPENING_BUDGET, room)}`;
  }

  /**
   * @param {boolean} stable
   * @param {number} budget
   * @param {Room} room
   */
  inline(stable, budget, room) {
    const chosen = this.documents.filter(({ rank }) => (stable ? rank <= STABLE : rank > STABLE));
    const sizes = chosen.filter(({ kind }) => !room.keepsWhole(kind)).map(({ text }) => size(text));
    const share = fairShare(sizes, room.of(budget));
    let inlined = "";
    for (const { name, about, kind, heading, text } of chosen) {
      inlined += `## ${heading}: \`${gist(name, 300)}\`\n${gist(about, 300)}\n`;
      if (room.keepsWhole(kind) || size(text) <= share) {
        inlined += enclose("document", text);
      } else {
        inlined += enclose("document", clip(text, share));
        inlined += `Shortened. \`read_document\` has all ${lines(text).length} lines.\n`;
      }
      inlined += "\n";
    }
    return inlined;
  }
}

/**
 * The largest size to which cutting the longer texts brings the total within `budget`.
 * @param {number[]} sizes
 * @param {number} budget
 */
function fairShare(sizes, budget) {
  for (const [index, length] of sizes.sort((one, other) => one - other).entries()) {
    const share = Math.floor(budget / (sizes.length - index));
    if (length > share) return share;
    budget -= length;
  }
  return Infinity;
}

/** What the model has done. A full conversation is closed, so it cannot be asked itself. */
export class Worklog {
  /** @type {string[]} */
  steps = [];
  lastResult = "";

  /** @param {string} text */
  said(text) {
    if (text.trim()) this.steps.push(`You noted: ${gist(text, 500)}\n`);
  }

  /**
   * @param {{ name: string, arguments: string }} call
   * @param {{ content: string, isError: boolean }} result
   */
  did(call, { content, isError }) {
    const outcome = `${isError ? "failed" : "gave"}: ${gist(content, 160)}`;
    this.steps.push(`\`${call.name}\` ${gist(call.arguments, 160)} ${outcome}\n`);
    this.lastResult = content;
  }

  /**
   * The latest steps that fit, or nothing before the first.
   * @param {Room} room
   */
  summary(room) {
    if (!this.steps.length) return "";
    const budget = room.of(SUMMARY_BUDGET);
    let used = 0;
    const dropped = this.steps.findLastIndex((step) => {
      used += size(step);
      return used > budget;
    });
    const kept = this.steps.slice(dropped + 1);
    return `

## Your work so far
Your earlier conversation outgrew the context, so this one continues it. The files are as you left \
them: look at them (\`git status\`, \`git diff\`) rather than start again, and keep output short. \
Your last ${kept.length} of ${this.steps.length} steps:
${enclose("steps", kept.join(""))}
The last result:
${enclose("result", clip(this.lastResult, budget >> 2))}`;
  }
}
