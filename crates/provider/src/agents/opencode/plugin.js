// Ralph's plugin for one turn of opencode 2. It reports what `opencode run` keeps to itself, and
// chooses the variant for an effort.

/**
 * The part of opencode's plugin interface that this uses. The contract tests hold it to the real one.
 * @typedef {{ providerID: string, id: string, variant?: string | undefined }} ModelRef
 * @typedef {ModelRef & { variants?: { id: string }[] }} Model
 * @typedef {{ parentID?: string, agent?: string, model?: ModelRef }} Session
 * @typedef {{ type: string, message: unknown, status?: number, retryAfterMs?: number }} Failure
 * @typedef {{ sessionID: string, error: Failure, decision: { retry: boolean } }} HookEvent
 * @typedef {(name: string, listener: (event: HookEvent) => unknown) => Promise<unknown>} Hook
 * @typedef {object} Context
 * @property {{ effort?: string }} options
 * @property {{ list(): Promise<{ data: { id: string, model?: ModelRef }[] }> }} agent
 * @property {{ list(): Promise<{ data: Model[] }>, default(): Promise<{ data: Model }> }} model
 * @property {{ hook: Hook }} tool
 * @property {{
 *   hook: Hook,
 *   get(of: { sessionID: string }): Promise<Session>,
 *   switchModel(to: { sessionID: string, model: ModelRef }): Promise<unknown>,
 * }} session
 */

/** @type {(type: string, fields: object) => boolean} */
const tell = (type, fields) =>
  process.stderr.write(`radioactive-ralph ${JSON.stringify({ type, ...fields })}\n`);

/**
 * `-m` can name no variant of the default model, and fails on one that the model lacks.
 * @param {Context} ctx
 * @param {string} sessionID
 * @param {string} effort
 */
async function chooseVariant(ctx, sessionID, effort) {
  const session = await ctx.session.get({ sessionID });
  if (session.parentID) return;
  // The default agent comes first.
  const agent = (await ctx.agent.list()).data.find((it) => it.id === (session.agent ?? it.id));
  const { providerID, id } = session.model ?? agent?.model ?? (await ctx.model.default()).data;
  const models = (await ctx.model.list()).data;
  const model = models.find((it) => it.providerID === providerID && it.id === id);
  if (!model) return;
  const exists = model.variants?.some((it) => it.id === effort);
  if (!exists) tell("notice", { message: `${providerID}/${id} has no variant ${effort}` });
  if (!exists && !session.model) return;
  const variant = exists ? effort : undefined;
  await ctx.session.switchModel({ sessionID, model: { providerID, id, variant } });
}

export default {
  id: "radioactive-ralph",
  /** @param {Context} ctx */
  async setup(ctx) {
    await ctx.session.hook("retry", ({ error, decision }) => {
      const { type, message, status, retryAfterMs } = error;
      const short = String(message).slice(0, 1000);
      if (decision.retry) tell("retry", { error: { type, message: short, status, retryAfterMs } });
    });
    await ctx.session.hook("context", ({ sessionID }) => void tell("request", { sessionID }));
    await ctx.tool.hook("execute.before", ({ sessionID }) => void tell("tool", { sessionID }));

    const { effort } = ctx.options;
    if (!effort) return;
    await ctx.session.hook("prompt", ({ sessionID }) =>
      chooseVariant(ctx, sessionID, effort).catch((error) => {
        tell("notice", { message: `the effort could not be set: ${error}` });
      }),
    );
  },
};
