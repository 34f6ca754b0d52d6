// Chat: conversations, and under each reply what was recalled and why.

import { call, stream } from "./api.js";
import { ask, button, empty, fill, h, icon, link } from "./dom.js";
import { cost, evidence, outcome, report } from "./hits.js";
import { markdown } from "./markdown.js";
import { count, place, relative, sentence } from "./words.js";

const COMMANDS = {
  "/remember ": "Add to long-term memory",
  "/incognito on": "Neither recall nor record here",
  "/incognito off": "Recall and record again",
  "/active-memory status": "See whether recall is on",
  "/active-memory off": "Pause recall here",
  "/active-memory on": "Recall here again",
  "/dreaming status": "See the schedule",
  "/trace on": "Show the text that the model is given",
  "/trace off": "Hide it again",
};
const SHOWN = 200;
const SETTINGS = `{ agents: { defaults: { model: { primary: "<provider>/<model>" } } } }`;

const listed = () => call("conversations", { limit: SHOWN });
const isForeign = (session) => session.includes(":") && !/^agent:[^:]+:(explicit|dashboard):/.test(session);

export async function chat(overview, named) {
  const session = named ?? `ui-${crypto.getRandomValues(new Uint32Array(2)).join("")}`;
  const [conversations, messages, recalls] = await Promise.all([
    listed(),
    named ? call("transcript", { session }) : [],
    named ? call("recalls", { session, limit: SHOWN }) : [],
  ]);
  const list = h("ul");
  const drawList = (all) => fill(list, all.map((one) => entry(one, session)));
  drawList(conversations);

  const title = h("h1", { dir: "auto" }, messages[0]?.text.slice(0, 100) ?? "New conversation");
  const thread = h(".thread", { role: "log", ariaLabel: "Messages" }, past(messages, recalls));
  const intro = empty("dreams", "What's on your mind?", "Tell it something today, and ask about it in another conversation. Type ", h("code", "/"), " for commands.");
  const scroller = h(".scroller", { tabIndex: 0 }, messages.length ? null : intro, thread);
  const forget = button(".quiet", () => forgetAll(session), { ariaLabel: "Forget this conversation", title: "Forget this conversation", hidden: !messages.length }, icon("forget"));

  async function send(text, signal) {
    if (!thread.children.length) title.textContent = text.slice(0, 100);
    intro.remove();
    history.replaceState(null, "", link("chat", session));
    await exchange(thread, session, messages, text, signal);
    if (!thread.isConnected) return;
    forget.hidden = false;
    drawList(await listed());
    if (text.startsWith("/")) dispatchEvent(new Event("settings"));
  }

  const page = h(
    ".chat",
    h(
      "nav.conversations",
      { ariaLabel: "Conversations" },
      h("a.button", { href: link("chat") }, icon("plus"), "New conversation"),
      list,
    ),
    h(
      "section.talk",
      h(
        "header",
        button(".quiet.narrow", () => page.classList.toggle("listing"), { ariaLabel: "Conversations" }, icon("list")),
        title,
        h("span.badge.wide", overview.model ?? "No model"),
        forget,
      ),
      scroller,
      h(
        "footer",
        !overview.model && noModel(overview),
        isForeign(session) ? h("p.notice", "This conversation takes place elsewhere, so here it is only read.") : composer(send),
      ),
    ),
  );
  page.querySelector(".conversations").onclick = () => page.classList.remove("listing");
  return page;
}

function entry({ session, opening, at, messages }, current) {
  const properties = { href: link("chat", session), ariaCurrent: session === current ? "true" : null };
  const facts = `${relative(at)} · ${isForeign(session) ? place(session) : count(messages, "message")}`;
  return h("li", h("a", properties, h("span", { dir: "auto" }, opening), h("small", facts)));
}

/** The stored messages. A turn's recall is the last one logged before its message was stored. */
function past(messages, recalls) {
  const time = (item) => new Date(item?.at ?? 0);
  const shown = messages.slice(-SHOWN);
  const nodes = [messages.length > SHOWN && h("p.muted", `${count(messages.length - SHOWN, "earlier message")} can be found in Memory.`)];
  let recall;
  for (const [turn, message] of shown.entries()) {
    nodes.push(bubble(message.role, message.text));
    if (message.role === "user") {
      recall = recalls.find((one) => time(one) <= time(message) && time(one) >= time(shown[turn - 1]));
    }
    if (recall && shown[turn + 1]?.role !== "assistant") {
      nodes.push(recalled(recall, turn === shown.length - 1));
      recall = null;
    }
  }
  return nodes;
}

async function exchange(thread, session, messages, text, signal) {
  const reply = h(".message.assistant", { dir: "auto", ariaBusy: "true" });
  thread.append(bubble("user", text), reply);
  thread.parentElement.scrollTop = 0;
  const history = messages.slice(-SHOWN).map(({ role, text }) => ({ role, text }));
  let said = "";
  try {
    for await (const step of stream("converse", { session, text, history }, signal)) {
      if (step.command) reply.replaceWith(h(".message.command.text", step.command));
      if (step.recall) {
        messages.push({ role: "user", text });
        thread.append(recalled(step.recall, true));
        if (step.recall.notice) thread.append(h(".message.command.text", step.recall.notice));
      }
      if (step.text) fill(reply, markdown((said += step.text)));
      if (step.error) throw new Error(step.error);
    }
  } catch (error) {
    if (!signal.aborted) thread.append(h("p.notice.bad", { role: "alert" }, sentence(error.message)));
  }
  reply.ariaBusy = null;
  if (said) messages.push({ role: "assistant", text: said });
  else reply.remove();
}

const bubble = (role, text) =>
  role === "user" ? h(".message.user.text", { dir: "auto" }, text) : h(".message.assistant", { dir: "auto" }, markdown(text));

function recalled(recall, isLatest) {
  const [best, ...others] = recall.hits;
  const gist = best && h("span.said", { dir: "auto" }, best.text.slice(0, 200));
  return h(
    "details.recall",
    { open: isLatest && Boolean(best) },
    h("summary", outcome(recall.status), gist, others.length > 0 && h("small.more", `+${others.length}`), h("small", cost(recall))),
    evidence(recall),
  );
}

function composer(send) {
  const box = h("textarea", { rows: 1, dir: "auto", placeholder: "Message, or / for commands", ariaLabel: "Message" });
  const submit = h("button.primary", { ariaLabel: "Send" }, icon("send"));
  const menu = h(".commands");
  const form = h("form.composer", menu, box, submit);
  let running = null;

  box.oninput = () => {
    const typed = box.value;
    const fitting = Object.entries(COMMANDS).filter(([text]) => typed && text !== typed && text.startsWith(typed));
    fill(menu, fitting.map(([text, about]) => button(".quiet", () => type(text), h("code", text), about)));
  };
  function type(text) {
    box.value = text;
    box.oninput();
    box.focus();
  }
  box.onkeydown = (event) => {
    if (event.key === "Tab" && !event.shiftKey && menu.firstChild) {
      event.preventDefault();
      return menu.firstChild.click();
    }
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!running) form.requestSubmit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const text = box.value.trim();
    if (running || !text) return running?.abort();
    running = new AbortController();
    type("");
    fill(submit, icon("stop")).ariaLabel = "Stop";
    await send(text, running.signal).finally(() => {
      running = null;
      fill(submit, icon("send")).ariaLabel = "Send";
    });
  };
  return form;
}

function noModel({ settings_path: path }) {
  const how = path
    ? [h("p", "Put this in ", h("code", path), ", and start the gateway with the provider's key, such as ", h("code", "OPENAI_API_KEY"), ", in its environment."), h("pre", SETTINGS)]
    : h("p", "The owner of this gateway can add one in its settings.");
  return h("details.notice", h("summary", "No model is configured, so you see recall but no replies. ", h("u", "Add a model")), how);
}

async function forgetAll(session) {
  const warning = h("p", "Its messages go, with what was promoted from them. No restore or import brings them back.");
  if (!(await ask("Forget this conversation?", warning, "Forget"))) return;
  const outcome = await call("forget_conversation", { session });
  history.replaceState(null, "", link("chat"));
  await report(outcome);
}
