// oneira in OpenClaw: recall before each reply, recording, Dreaming's signals and chat commands.

import { setTimeout as sleep } from "node:timers/promises";
import { Resident } from "./resident.mjs";
import { historyOf, originOf, placeOf, replyOf, typed } from "./turns.mjs";

const KEEP_ALIVE_MS = 300_000;
const MEMORY_TOOLS = ["memory_search", "memory_recall"];
const MAX_OPEN_RUNS = 1000;
const COMMANDS = {
  "active-memory": "Pause, resume or inspect recall in this conversation.",
  dreaming: "Set or inspect Dreaming.",
  incognito: "Stop or resume both recall and recording in this conversation.",
  remember: "Add to long-term memory.",
};

// OpenClaw registers a plugin several times in one process, so these are not `register`'s own.
const humanRuns = new Map(); // a run's id -> the recording of its prompt, until the run ends
let following;

export default {
  id: "oneira",
  name: "oneira",
  register(api) {
    const { home, waitMs = 20_000 } = api.pluginConfig;
    const gateway = new Resident(api.pluginConfig);
    const warn = (error) => void api.logger.warn(`oneira: ${error.message}`);
    const config = () => api.runtime?.config?.current?.() ?? api.config ?? {};

    /** Who may recall what is set in OpenClaw's file, so oneira's copy has to keep up with it. */
    function follow() {
      const { agents, bindings, memory, models, session } = config();
      const state = JSON.stringify([home, agents, bindings, memory, models, session]);
      if (following?.state !== state) {
        following = { state, done: gateway.run(["oneira.hosts.openclaw", home]) };
        following.done.catch(() => (following = undefined));
      }
      return following.done;
    }

    async function call(name, body, ms) {
      await follow();
      return gateway.call(name, body, ms);
    }

    async function record(place, message) {
      await follow();
      await gateway.record({ ...place, messages: [message] });
    }

    async function beforePrompt(event, context) {
      const place = placeOf(context);
      const text = typed(event.currentUserMessage ?? event.prompt);
      const isAllowed = MEMORY_TOOLS.some((tool) => context.toolAuthority?.allows(tool) ?? true);
      if (!isAllowed) api.logger.info("oneira: skipped a turn that may not use memory_search");
      if (!place || !text || !isAllowed) return;
      const { runId: turn, modelProviderId, modelId } = context;
      const origin = originOf(context);
      const model = modelProviderId && `${modelProviderId}/${modelId}`;
      const history = historyOf(event.messages ?? []);
      const body = { ...place, text, origin, history, turn, model };
      const recall = call("recall", body, waitMs).catch(warn);
      if (origin === "user") {
        const message = { role: "user", text, at: Date.now() / 1000, id: turn && `user:${turn}` };
        humanRuns.set(turn ?? place.session, recall.then(() => record(place, message)).catch(warn));
        if (humanRuns.size > MAX_OPEN_RUNS) humanRuns.delete(humanRuns.keys().next().value);
      }
      const found = await Promise.race([recall, sleep(waitMs, undefined, { ref: false })]);
      if (found?.context) return { prependContext: found.context };
    }

    // The agent's own search goes through oneira too, which is how Dreaming hears of it.
    async function afterTool({ toolName, params, error }, context) {
      if (!MEMORY_TOOLS.includes(toolName) || error || !params?.query) return;
      if (!humanRuns.has(context.runId ?? context.sessionKey)) return;
      const body = { ...placeOf(context), query: params.query, turn: context.runId };
      await call("search", body).catch(warn);
    }

    async function afterRun(event, context) {
      const run = context.runId ?? context.sessionKey;
      const prompt = humanRuns.get(run);
      if (!humanRuns.delete(run)) return;
      await prompt;
      const reply = replyOf(event.messages ?? []);
      if (reply) await record(placeOf(context), reply).catch(warn);
    }

    async function command(name, context) {
      const place = placeOf(context);
      const text = `/${name} ${context.args ?? ""}`.trim();
      if (!place) return { text: "oneira neither recalls nor records in this conversation." };
      if (changesSettings(name, context.args ?? "") && !isOwner(context)) {
        return { text: "Only the owner, or a client with operator.admin, can change that." };
      }
      try {
        return { text: (await call("command", { ...place, text })).reply };
      } catch (error) {
        return { text: `oneira could not do that: ${error.message}` };
      }
    }

    // Dreaming's schedule runs in the gateway, which leaves when nobody calls it.
    const keepAlive = () => void call("files", {}).catch(warn);

    let timer;
    api.registerService({
      id: "oneira",
      start() {
        keepAlive();
        timer = setInterval(keepAlive, KEEP_ALIVE_MS).unref();
      },
      stop: () => clearInterval(timer),
    });
    const options = { requiresToolAuthority: true, timeoutMs: waitMs + 1000 };
    api.on("before_prompt_build", beforePrompt, options);
    api.on("after_tool_call", afterTool);
    api.on("agent_end", afterRun);
    for (const [name, description] of Object.entries(COMMANDS)) {
      const handler = (context) => command(name, context);
      api.registerCommand({ name, description, acceptsArgs: true, handler });
    }
  },
};

function changesSettings(name, args) {
  if (/^\s*(status|help|)\s*(--global\s*)?$/i.test(args)) return false;
  return name === "dreaming" || (name === "active-memory" && /global/i.test(args));
}

/** OpenClaw's rule for its own commands of these names. It tells only some plugins who owns it. */
function isOwner({ gatewayClientScopes, senderIsOwner, channel, senderId, config }) {
  if (gatewayClientScopes) return gatewayClientScopes.includes("operator.admin");
  const owners = (config?.commands?.ownerAllowFrom ?? []).map(String);
  return senderIsOwner ?? [senderId, `${channel}:${senderId}`].some((id) => owners.includes(id));
}
