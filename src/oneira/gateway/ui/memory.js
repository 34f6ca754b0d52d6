// Memory: search, browse by day, edit the files, forget.

import { call, post, space } from "./api.js";
import { ask, button, empty, fill, h, heading, icon, link, refresh, toast } from "./dom.js";
import { passage } from "./hits.js";
import { count, day, number } from "./words.js";

const CURATED = {
  "MEMORY.md": "Long-term memory: what you asked it to remember, and what Dreaming promoted.",
  "USER.md": "Who you are, and how you like things done.",
};
const TABS = { search: ["Search", search], days: ["By day", days], files: ["Files", files] };

// Unsaved edits outlive a visit to another page.
const drafts = new Map();
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

export async function memory(overview, named, detail) {
  const tab = Object.hasOwn(TABS, named) ? named : "search";
  const tabs = Object.entries(TABS).map(([name, [label]]) =>
    h("a", { href: link("memory", name), ariaCurrent: name === tab ? "true" : null }, label),
  );
  return h(
    ".page",
    heading("Memory", "All that the assistant knows, and where it came from.", button("", download, icon("download"), "Export"), button(".primary", add, icon("plus"), "Remember")),
    h("nav.tabs", { ariaLabel: "Views of memory" }, tabs),
    await TABS[tab][1](detail),
  );
}

async function search(query = "") {
  const box = h("input", { type: "search", value: query, placeholder: "Ask in any words or language", ariaLabel: "Search memory" });
  const results = h("", { ariaLive: "polite" });
  let timer;

  async function find() {
    const text = box.value;
    // Looking is no recall: it must not move anything towards promotion.
    const hits = text.trim() ? await call("search", { query: text, limit: 30, track: false }) : null;
    const content = hits ? found(hits) : await recent();
    if (text !== box.value) return;
    fill(results, content);
    if (box.isConnected) history.replaceState(null, "", link("memory", "search", text));
  }
  box.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(find, 150);
  };
  await find();
  return [h("label.search", icon("search"), box), results];
}

const passages = (hits, scored) => h("ul.card", hits.map((hit) => passage(hit, { scored, forgettable: true })));

const found = (hits) =>
  hits.length ? passages(hits, true) : empty("search", "Nothing is related", "Try other words, or browse by day.");

const nothingYet = () =>
  empty("memory", "Nothing here yet", "Start a ", h("a", { href: link("chat") }, "chat"), ", or bring your history with ", h("code", "oneira import"), ".");

async function recent() {
  const hits = await call("passages", { limit: 20 });
  return hits.length ? [h("h2.label", "Most recent"), passages(hits, false)] : nothingYet();
}

async function days(named) {
  const all = Object.entries(await call("days"));
  if (!all.length) return nothingYet();
  const [chosen, total] = all.find(([date]) => date === named) ?? all[0];
  const hits = await call("passages", { day: chosen, limit: 1000 });
  return h(
    ".split",
    index("days", chosen, all.map(([date, size]) => [date, day(date), number(size)])),
    h(
      "section",
      h("h2.label", `${day(chosen, "full")} · ${hits.length < total ? `the last ${number(hits.length)} of ` : ""}${count(total, "passage")}`),
      passages(hits.reverse(), false),
    ),
  );
}

function index(tab, chosen, entries) {
  const links = entries.map(([key, label, note]) =>
    h("a", { href: link("memory", tab, key), ariaCurrent: key === chosen ? "true" : null }, h("span", label), note && h("small", note)),
  );
  return h("nav.index", { ariaLabel: TABS[tab][0] }, links);
}

async function files(name = "MEMORY.md") {
  const names = new Set([...Object.keys(CURATED), ...(await call("files")).reverse()]);
  const entries = [...names].map((file) => [file, file.replace(/^memory\//, "")]);
  return h(".split", index("files", name, entries), await editor(name));
}

async function editor(name) {
  const key = JSON.stringify([space, name]);
  let saved = drafts.get(key)?.saved ?? (await call("read", { name })).text;
  const box = h("textarea.editor", { value: drafts.get(key)?.text ?? saved, spellcheck: false, ariaLabel: name, placeholder: "- I always want an aisle seat. <!-- trigger: flight -->" });
  const state = h("span.muted");
  const discard = button("", () => drafts.delete(key) && refresh(), "Discard");
  // A text area has no carriage returns, but the file keeps its own.
  const text = () => (saved.includes("\r\n") ? box.value.replaceAll("\n", "\r\n") : box.value);

  function mark() {
    const isChanged = box.value !== saved.replace(/\r\n?/g, "\n");
    if (isChanged) drafts.set(key, { saved, text: box.value });
    else drafts.delete(key);
    state.textContent = isChanged ? "Not saved yet" : "";
    discard.hidden = !isChanged;
  }
  async function save() {
    const typed = box.value;
    await call("write", { name, text: text(), replacing: saved });
    saved = (await call("read", { name })).text;
    if (box.value === typed) box.value = saved;
    mark();
    toast(`Saved ${name}.`);
  }
  box.oninput = mark;
  box.onkeydown = (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    save();
  };
  mark();
  return h("section", h("h2.label", CURATED[name] ?? name), box, h(".actions", state, discard, button(".primary", save, "Save")));
}

async function add() {
  const text = h("textarea", { rows: 3, placeholder: "I always want an aisle seat." });
  const triggers = h("input", { placeholder: "flight, plane ticket" });
  const fields = [h("label", "What should it remember?", text), h("label", "Phrases that always bring it up (optional)", triggers)];
  if (!(await ask("Add to long-term memory", fields, "Remember", ".primary"))) return;
  await call("remember", { text: text.value, triggers: triggers.value.split(",").map((phrase) => phrase.trim()).filter(Boolean) });
  toast("Added to MEMORY.md.");
  refresh();
}

async function download() {
  const href = URL.createObjectURL(await (await post("export")).blob());
  h("a", { href, download: "oneira-export.zip" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
