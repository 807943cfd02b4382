// Gives DeepSeek's harness the `ralph` tool, in place of its own tool of that name.

/** @import { Context } from "@deepseek-ai/cordis" */
/** @import { SandboxExecutionPolicy } from "@deepseek-ai/dsh-sandbox" */
/** @import {} from "@deepseek-ai/dsh-sandbox-policy" */
/** @import { ToolDefinition } from "@deepseek-ai/dsh-tools" */

import { isAbsolute, relative, resolve, sep } from "node:path";
import * as loop from "./loop.js";

/** @typedef {loop.Limits & { provider: string | undefined }} Settings */

export const name = "radioactive-ralph";
export const inject = ["tools", "systemPrompt"];

/** Where the harness's own tool has its paragraph in the system prompt. */
const SECTION = { name: "tool:ralph", order: 116 };

/**
 * @param {Context} ctx
 * @param {unknown} config
 */
export function apply(ctx, config) {
  const settings = readSettings(config ?? {});
  const tool = loop.isRalphsAgent() ? undefined : defineTool(ctx, settings);
  if (tool) ctx.tools.register(tool);

  // A preset of the web profile mounts the harness's own tool again, over any global one. Only
  // an agent's own scope lies over that.
  ctx.on("agent/created", ({ agent }) => {
    if (!ctx.tools.get(loop.NAME, agent)) return;
    if (tool) agent.ctx.tools.register(tool);
    else agent.ctx.tools.restrict({ deny: [loop.NAME] });
    agent.ctx.get("systemPrompt")?.section({ ...SECTION, text: tool ? loop.GUIDANCE : "" });
  });
}

/**
 * @param {unknown} config
 * @returns {Settings}
 */
function readSettings(config) {
  const given = loop.readObject(config, "setting", ["provider", "defaultRounds", "maxRounds"]);
  const most = loop.LIMITS.maxRounds;
  const maxRounds = loop.readCount(given.maxRounds ?? most, "maxRounds", most);
  const usual = given.defaultRounds ?? Math.min(loop.LIMITS.defaultRounds, maxRounds);
  const defaultRounds = loop.readCount(usual, "defaultRounds", maxRounds);
  return { provider: loop.readText(given.provider, "provider"), defaultRounds, maxRounds };
}

/**
 * @param {Context} ctx
 * @param {Settings} settings
 * @returns {ToolDefinition}
 */
function defineTool(ctx, settings) {
  return {
    name: loop.NAME,
    description: loop.DESCRIPTION,
    parameters: loop.parameters(settings),
    output: {
      schema: { type: "string" },
      render: (_input, text) => [{ type: "text", text: String(text) }],
    },
    async execute(input, { agent, signal }) {
      const request = loop.readRequest(input, settings);
      const cwd = agent?.session.header.cwd ?? process.cwd();
      const policy = ctx.get("sandboxPolicy")?.resolve(agent && { session: agent.session });
      if (policy) respect(policy, resolve(cwd, request.project ?? "."));
      const { text } = await loop.runLoop(request, {
        cwd,
        flags: settings.provider ? [`--provider=${settings.provider}`] : [],
        signal,
        detached: true,
        // The harness gives a tool no channel for progress.
        onProgress: (line) => process.stderr.write(`ralph: ${line}\n`),
      });
      return text;
    },
  };
}

/**
 * The harness's sandbox does not hold a plugin's children, so this refuses in its stead.
 * @param {SandboxExecutionPolicy} policy
 * @param {string} project
 */
function respect({ mode, workspaceRoot }, project) {
  if (mode === "read-only") {
    throw new Error("a loop writes to the project, and this session is read-only; ask the user");
  }
  const path = relative(workspaceRoot, project);
  if (mode === "workspace-write" && (path.split(sep)[0] === ".." || isAbsolute(path))) {
    throw new Error(`this session may write only in ${workspaceRoot}; ask the user`);
  }
}
