// Gives pi the `ralph` tool. Its rounds run on pi, with the caller's model and thinking level.

/** @import { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent" */

import * as loop from "./loop.js";

const SHOWN_LINES = 8;

/** @param {ExtensionAPI} pi */
export default function ralph(pi) {
  if (loop.isRalphsAgent()) return;

  // When pi itself is ended, a tool's signal does not fire.
  /** @type {Map<AbortController, Promise<unknown>>} */
  const running = new Map();
  pi.on("session_shutdown", async () => {
    for (const call of running.keys()) call.abort();
    await Promise.allSettled(running.values());
  });

  pi.registerTool({
    name: loop.NAME,
    label: "Ralph",
    description: loop.DESCRIPTION,
    promptSnippet: "Work toward a goal in rounds of fresh agents, with an independent audit",
    promptGuidelines: [loop.GUIDANCE],
    parameters: loop.parameters(loop.LIMITS),
    // Edits in the same batch would race with the loop's delivery.
    executionMode: "sequential",
    async execute(_id, input, signal, onUpdate, ctx) {
      /** @type {string[]} */
      let shown = [];
      const call = new AbortController();
      const run = loop.runLoop(loop.readRequest(input, loop.LIMITS), {
        cwd: ctx.cwd,
        flags: likeCaller(pi, ctx),
        signal: AbortSignal.any(signal ? [signal, call.signal] : [call.signal]),
        detached: false,
        onProgress(line) {
          shown = [...shown, line].slice(-SHOWN_LINES);
          onUpdate?.({ content: [{ type: "text", text: shown.join("\n") }], details: {} });
        },
      });
      running.set(call, run);
      const { text, result } = await run.finally(() => running.delete(call));
      return { content: [{ type: "text", text }], details: result };
    },
  });
}

/**
 * `--model` would lose to a model in the user's binding, and reach a reviewer that is not pi.
 * @param {ExtensionAPI} pi
 * @param {ExtensionContext} ctx
 */
function likeCaller(pi, { model }) {
  return [
    "--provider=pi",
    `--set=bindings.pi.effort=${pi.getThinkingLevel()}`,
    ...(model ? [`--set=bindings.pi.model=${model.provider}/${model.id}`] : []),
  ];
}
