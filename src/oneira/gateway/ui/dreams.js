// Dreams: what is on its way to long-term memory, and what past cycles did.

import { call } from "./api.js";
import { button, empty, figure, h, heading, icon, link, refresh, toast } from "./dom.js";
import { count, day, moment, number, place, relative, sentence } from "./words.js";

const MODES = { core: "Core: nightly", rem: "REM: every 6 hours", deep: "Deep: every 12 hours" };
const STATES = { ready: "Ready", waiting: "Needs approval", gathering: "Gathering" };
const TRIGGERS = { schedule: "On schedule", manual: "Run by hand", approval: "Approved" };

export async function setMode(mode) {
  try {
    const { reply } = await call("command", { text: `/dreaming ${mode}`, session: "control-ui" });
    if ((await call("dreams/status")).mode !== mode) throw new Error(reply);
    toast(mode === "off" ? "Dreaming is off." : `Dreaming is on. ${MODES[mode]}.`);
    if (mode !== "off") history.pushState(null, "", link("dreams"));
  } finally {
    refresh();
  }
}

export async function dreams(overview) {
  if (!overview.dreaming) {
    const start = button(".primary", () => setMode("core"), "Switch Dreaming on");
    return empty("dreams", "Dreaming is off", "Each night, it moves what keeps being recalled into long-term memory. You can undo any of it.", h("br"), start);
  }
  const [status, candidates, cycles] = await Promise.all(
    ["status", "candidates", "cycles"].map((name) => call(`dreams/${name}`)),
  );
  return h(
    ".page",
    night(status),
    h("h2.label.legend", "Candidates", h("span", "a gate that it must pass")),
    h(
      ".card",
      candidates.length
        ? candidates.map(candidate)
        : empty("short", "Nothing is on its way yet", "A fact appears here once a question has brought it back."),
    ),
    h("h2.label", "Past cycles"),
    h("ul.card", cycles.length ? cycles.map(cycle) : h("li.row.muted", "No cycle has run yet.")),
  );
}

function night(status) {
  const modes = Object.entries(MODES).map(([value, label]) => h("option", { value, selected: value === status.mode }, label));
  const mode = h("select", { ariaLabel: "Mode", onchange: () => setMode(mode.value) }, modes);
  return h(
    "section.night",
    heading("Dreams", "What keeps being recalled becomes long-term memory.", mode, button(".primary", run, icon("dreams"), "Run now")),
    h(
      "dl.figures",
      figure("Short-term", number(status.short_term), "recalled, not yet promoted"),
      figure("Long-term", number(status.long_term), "in the curated files"),
      figure("Promoted", number(status.promoted), "of those, by Dreaming"),
      figure("Next cycle", status.next_cycle ? sentence(relative(status.next_cycle)) : "None", status.next_cycle && moment(status.next_cycle)),
    ),
  );
}

function candidate(one) {
  const gate = Object.fromEntries(one.gates.map((gate) => [gate.name, gate]));
  const [recalls, queries, score] = [gate.minRecallCount, gate.minUniqueQueries, gate.minScore];
  return h(
    "article.candidate",
    h(
      "header",
      h("", h("p.text", { dir: "auto" }, one.text), h("p.facts", h("span", place(one.source)), one.at && h("span", day(one.at)))),
      h(`span.badge.${one.state}`, { title: sentence(one.reason) }, STATES[one.state]),
      h(
        ".actions",
        button(".quiet", () => act("reject", one.id, "Rejected. It will not be promoted."), "Reject"),
        button("", () => act("approve", one.id, "Promoted to MEMORY.md."), icon("check"), "Approve"),
      ),
    ),
    h(
      ".meters",
      // Two gates are counts: each is drawn where its signal stands at that count.
      meter("Frequency", one.frequency, progress(recalls, "recall"), recalls, Math.log(1 + recalls.threshold) / Math.log(6)),
      meter("Relevance", one.relevance, "mean match"),
      meter("Diversity", one.diversity, progress(queries, "question"), queries, queries.threshold / 3),
      meter("Recency", one.recency, one.last_recalled && relative(one.last_recalled)),
      meter("Score", one.score, score.missing ? `${Math.max(score.missing, 0.01).toFixed(2)} short of ${score.threshold}` : `passes ${score.threshold}`, score, score.threshold),
    ),
  );
}

const progress = ({ value, threshold, missing }, noun) =>
  missing ? `${value} of ${count(threshold, noun)}` : count(value, noun);

const meter = (name, value, note, gate = null, mark = 0) =>
  h(
    gate ? `.meter.gated.${gate.missing ? "short" : "met"}` : ".meter",
    h("span", name),
    h("b", value.toFixed(2)),
    h(".track", { "--value": value, "--gate": Math.min(1, mark) }),
    h("small", note),
  );

function cycle({ id, at, trigger, promoted, demoted, waiting, undone }) {
  const changed = promoted.length + demoted.length > 0;
  return h(
    "li.row",
    h(".halo", icon(undone ? "undo" : "dreams")),
    h(
      "",
      promoted.map(({ text }) => h("p.text", { dir: "auto" }, text)),
      demoted.map(({ text }) => h("p.text.muted", `Back to short-term: ${text}`)),
      !changed && h("p.muted", "Nothing was promoted."),
      h("p.facts", h("span", TRIGGERS[trigger]), h("span", moment(at)), waiting > 0 && h("span", `${waiting} waited for approval`)),
    ),
    undone ? h("span.badge", "Undone") : changed && button("", () => act("undo", id, "Undone. It stays in memory, and will not be promoted again."), icon("undo"), "Undo"),
  );
}

async function act(name, id, done) {
  await call(`dreams/${name}`, { id });
  toast(done);
  refresh();
}

async function run() {
  const promoted = (await call("promote", { apply: true })).filter(({ state }) => state === "promoted");
  toast(promoted.length ? `Promoted ${count(promoted.length, "candidate")}.` : "No candidate is ready yet.");
  refresh();
}
