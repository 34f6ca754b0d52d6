// OpenClaw's turns and messages, in oneira's terms.

const BY_TRIGGER = { user: "user", manual: "headless", cron: "cron", heartbeat: "heartbeat" };
const INCOGNITO = /^agent:[^:]+:[^:]+:incognito-/i;
const ADDED_BY_OPENCLAW = [
  /^\[[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d[^\]]*\] */,
  /^\[(media attached\b.*|User sent media without caption)\]$/gm,
  /^[^]*^A new session was started via \/new or \/reset[^]*/m,
];

/** The space and conversation, or nothing for one that OpenClaw itself does not keep. */
export function placeOf({ agentId, sessionKey }) {
  if (!sessionKey || INCOGNITO.test(sessionKey)) return;
  const agent = agentId ?? /^agent:([^:]+):/.exec(sessionKey)?.[1];
  // To oneira, a key with no colon names a private conversation. OpenClaw's are never that.
  if (agent && sessionKey.startsWith("agent:")) return { agent, session: sessionKey };
}

export function originOf({ trigger, inputProvenance, sessionKey }) {
  const { kind = "external_user", sourceTool = "" } = inputProvenance ?? {};
  if (/^agent:[^:]+:subagent:/.test(sessionKey)) return "subagent";
  if (kind === "inter_session") {
    return sourceTool.startsWith("subagent_") ? "child-completion" : "inter-session";
  }
  const origin = BY_TRIGGER[trigger] ?? "internal";
  return origin === "user" && kind !== "external_user" ? "internal" : origin;
}

/** The part of a prompt that the person wrote. */
export function typed(prompt) {
  return ADDED_BY_OPENCLAW.reduce((text, added) => text.replace(added, ""), prompt).trim();
}

export function textOf({ content }) {
  if (typeof content === "string") return content;
  const parts = (content ?? []).filter((part) => part.type === "text");
  return parts.map((part) => part.text).join("\n");
}

export function historyOf(messages) {
  return messages
    .filter(({ role }) => role === "user" || role === "assistant")
    .map((message) => ({ role: message.role, text: textOf(message) }))
    .filter(({ text }) => text.trim());
}

/** The answer to the last message. `messages` is the whole conversation. */
export function replyOf(messages) {
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1);
  const reply = turn.findLast((message) => message.role === "assistant" && textOf(message).trim());
  if (!reply || reply.stopReason === "error" || textOf(reply).trim() === "NO_REPLY") return;
  const at = reply.timestamp ?? Date.now();
  return { role: "assistant", text: textOf(reply), at: at / 1000, id: `assistant:${at}` };
}
