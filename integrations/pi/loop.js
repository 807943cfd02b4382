// The `ralph` tool, less its host: the arguments, `radioactive_ralph loop --json`, and the answer.
// Each integration is installed alone, so each has this file. `cargo xtask integrations` fails
// unless the copies are the same.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

/**
 * @typedef {object} Request What a model asks for.
 * @property {string} goal
 * @property {string | undefined} kind
 * @property {string | undefined} constraints
 * @property {string[]} paths
 * @property {number} rounds
 * @property {string | undefined} name
 * @property {string | undefined} project
 *
 * @typedef {{ defaultRounds: number, maxRounds: number }} Limits
 *
 * @typedef {object} Caller Where and for whom a loop runs.
 * @property {string} cwd
 * @property {string[]} flags More flags of `loop`, which choose the agent.
 * @property {AbortSignal | undefined} signal Pauses the loop.
 * @property {boolean} detached Keeps the terminal's Ctrl-C from the loop. For a host that aborts
 *   `signal` on Ctrl-C, since a second interrupt would cut the pause short.
 * @property {(line: string) => void} onProgress
 *
 * @typedef {object} Audit The part of `AUDIT.json` that the answer tells.
 * @property {number} after_round
 * @property {string} evidence
 * @property {string[]} gaps
 * @property {{ command: string, passed: boolean }[]} checks
 *
 * @typedef {object} Result The last line of `loop --json`.
 * @property {boolean} satisfied
 * @property {number} rounds
 * @property {string} record
 * @property {Audit | null} audit
 * @property {string} message Why it stopped.
 */

export const NAME = "ralph";

export const DESCRIPTION =
  "Works toward a goal in rounds, each with a fresh agent, then has an independent agent audit " +
  "the result, and returns that audit. The work and its record (docs/ralph/NAME/) are committed " +
  "to the project. The rounds see nothing of this conversation. Call it again with the same goal " +
  "and name to go on.";

export const GUIDANCE =
  "Use the ralph tool only when the user asks for a Ralph loop: it can run for hours, and spends " +
  "their tokens. Put all that its rounds must know into `goal` and `constraints`, and tell the " +
  "user the audit's verdict as it is.";

/** @type {Limits} Those of `loop` itself. */
export const LIMITS = { defaultRounds: 24, maxRounds: 64 };

const PROGRAM = "radioactive_ralph";
const KINDS = ["build", "design"];
/** Linux takes no argument of 128 KiB. */
const LONGEST_TEXT_KIB = 100;
const KEPT_STDERR = 4000;
const INTERRUPTED = 130;
/** Events that only repeat their neighbours. */
const UNTOLD = ["task.ready", "task.done"];

/** Whether this agent is itself one of Ralph's. It must not start loops of its own. */
export function isRalphsAgent() {
  return Boolean(process.env.RALPH_TURN);
}

/**
 * The JSON Schema of the tool's arguments.
 * @param {Limits} limits
 */
export function parameters({ defaultRounds, maxRounds }) {
  const text = (/** @type {string} */ description) => ({ type: "string", description });
  const properties = {
    goal: text("What is to be reached, complete in itself."),
    kind: { ...text("What to make: working software (the default), or a design."), enum: KINDS },
    constraints: text("What the work must respect."),
    paths: {
      type: "array",
      items: { type: "string" },
      description: "The files and directories that matter, from `project` if that is given.",
    },
    rounds: {
      type: "integer",
      description: `The most rounds for this call: 1 to ${maxRounds}, ${defaultRounds} by default.`,
    },
    name: text("The loop's name, such as csv-export. By default it is made from the goal."),
    project: text("The project's directory. By default, the repository that you work in."),
  };
  return { type: "object", properties, required: ["goal"], additionalProperties: false };
}

/**
 * Reads a model's arguments, which a host may not have held to the schema. An optional one that
 * is null or empty counts as left out.
 * @param {unknown} input
 * @param {Limits} limits
 * @returns {Request}
 */
export function readRequest(input, limits) {
  const given = readObject(input, "argument", Object.keys(parameters(limits).properties));
  const [goal, kind] = [readText(given.goal, "goal"), readText(given.kind, "kind")];
  const paths = given.paths ?? [];
  if (goal === undefined) throw new Error("`goal` is missing; say in it what is to be reached");
  if (kind && !KINDS.includes(kind)) throw new Error(`\`kind\` must be ${KINDS.join(" or ")}`);
  if (!Array.isArray(paths)) throw new Error("`paths` must be a list");
  return {
    goal,
    kind,
    constraints: readText(given.constraints, "constraints"),
    paths: paths.flatMap((path, index) => readText(path, `paths[${index}]`) ?? []),
    rounds: readCount(given.rounds ?? limits.defaultRounds, "rounds", limits.maxRounds),
    name: readText(given.name, "name"),
    project: readText(given.project, "project"),
  };
}

/**
 * @param {unknown} value
 * @param {string} noun What a key is called.
 * @param {string[]} keys
 * @returns {Record<string, unknown>}
 */
export function readObject(value, noun, keys) {
  if (typeof value !== "object" || Array.isArray(value)) {
    throw new Error(`the ${noun}s must be an object`);
  }
  const stray = Object.keys(value ?? {}).find((key) => !keys.includes(key));
  if (stray === undefined) return { ...value };
  throw new Error(`there is no ${noun} \`${stray}\`; there are ${keys.join(", ")}`);
}

/**
 * @param {unknown} value
 * @param {string} name
 */
export function readText(value, name) {
  const text = value ?? "";
  if (typeof text !== "string" || text.includes("\0")) throw new Error(`\`${name}\` must be text`);
  if (Buffer.byteLength(text) > LONGEST_TEXT_KIB * 1024) {
    throw new Error(`\`${name}\` is over ${LONGEST_TEXT_KIB} KiB; put it in a file, and name that`);
  }
  return text.trim() === "" ? undefined : text;
}

/**
 * @param {unknown} value
 * @param {string} name
 * @param {number} most
 */
export function readCount(value, name, most) {
  const isWhole = typeof value === "number" && Number.isInteger(value);
  if (isWhole && value >= 1 && value <= most) return value;
  throw new Error(`\`${name}\` must be a whole number from 1 to ${most}`);
}

/**
 * Runs a loop until it stops or has paused. Throws only if there is no result, as on a refusal.
 * @param {Request} request
 * @param {Caller} caller
 * @returns {Promise<{ text: string, result: Result }>}
 */
export async function runLoop(request, { cwd, flags, signal, detached, onProgress }) {
  signal?.throwIfAborted();
  const args = ["loop", "--json", ...flagsOf(request), ...flags];
  const child = spawn(PROGRAM, args, { cwd, detached, stdio: ["ignore", "pipe", "pipe"] });

  /** @type {Result | undefined} */
  let result;
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (more) => {
    stderr = (stderr + more).slice(-KEPT_STDERR);
  });
  createInterface({ input: child.stdout }).on("line", (line) => {
    const event = readEvent(line);
    if (event?.kind === "loop.result") result = event;
    else if (event && !UNTOLD.includes(event.kind)) onProgress(narrate(event));
  });

  const pause = () => child.killed || child.kill("SIGTERM");
  signal?.addEventListener("abort", pause);
  process.on("exit", pause);
  /** @type {number | string | null} */
  const exit = await new Promise((resolve, reject) => {
    child.on("error", (cause) => {
      reject(new Error(`cannot run \`${PROGRAM}\` in ${cwd}; is it on PATH? (${cause.message})`));
    });
    child.on("close", (code, killer) => resolve(code ?? killer));
  }).finally(() => {
    signal?.removeEventListener("abort", pause);
    process.off("exit", pause);
  });

  if (result) return { text: tell(result, exit), result };
  signal?.throwIfAborted();
  throw new Error(stderr.trim() || `\`${PROGRAM} loop\` ended (${exit}) with no result`);
}

/**
 * In the form `--flag=value`, no value can pass for a flag.
 * @param {Request} request
 */
function flagsOf(request) {
  return Object.entries(request).flatMap(([flag, values]) =>
    [values ?? []].flat().map((value) => `--${flag}=${value}`),
  );
}

/**
 * @param {string} line
 * @returns {(Result & { kind: string }) | undefined}
 */
function readEvent(line) {
  try {
    return JSON.parse(line);
  } catch {
    // The last line is cut short if the process is killed.
    return undefined;
  }
}

/**
 * An event as one line that is safe on a terminal. A task's message lacks its new state.
 * @param {{ kind: string, message: string }} event
 */
function narrate({ kind, message }) {
  const [subject, state] = kind.split(".");
  return (subject === "task" ? `${state}: ${message}` : message).replace(/\p{Cc}+/gu, " ");
}

/**
 * The result, for a model.
 * @param {Result} result
 * @param {number | string | null} exit
 */
function tell({ satisfied, rounds, record, audit, message }, exit) {
  const lines = [
    satisfied ? "The audit is satisfied." : "No audit has confirmed the goal.",
    `Completed rounds: ${rounds}`,
    `Record: ${record}`,
  ];
  if (exit !== 0) {
    lines.push(`Stopped: ${exit === INTERRUPTED ? "cancelled" : message}`);
    lines.push("The completed rounds are kept. The same goal and name go on from there.");
  }
  if (audit) {
    const failed = audit.checks.filter((check) => !check.passed);
    lines.push("", `The audit after round ${audit.after_round} says:`, audit.evidence);
    lines.push(...failed.map((check) => `- Failed check: ${check.command}`));
    lines.push(...audit.gaps.map((gap) => `- Gap: ${gap}`));
  }
  return lines.join("\n");
}
