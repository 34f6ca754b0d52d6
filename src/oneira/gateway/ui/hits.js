// Passages and recalls, as several pages show them.

import { call } from "./api.js";
import { ask, button, h, icon, link, refresh, toast } from "./dom.js";
import { count, day, duration, percent, place, sentence } from "./words.js";

export const OUTCOMES = {
  matched: "Matched",
  recalled: "Recalled",
  none: "Nothing found",
  "no-intent": "Not needed",
  skipped: "Skipped",
  unavailable: "Unavailable",
  timeout: "Timed out",
};

export const outcome = (status) => h(`span.badge.${status}`, OUTCOMES[status]);

export const cost = (recall) =>
  duration(recall.elapsed_ms) + (recall.model_calls ? ` · ${count(recall.model_calls, "model call")}` : "");

export function passage(hit, { scored = true, forgettable = false } = {}) {
  const who = hit.speaker ?? { user: "You said", assistant: "The assistant said" }[hit.role];
  const source = hit.role ? link("chat", hit.source) : link("memory", "files", hit.source);
  return h(
    "li.passage",
    h(
      "",
      h("p.text", { dir: "auto" }, hit.heading && h("b", `${hit.heading}: `), hit.text),
      h(
        "p.facts",
        who && h("span", who),
        hit.at && h("span", day(hit.at)),
        h("span", h("a", { href: source, title: hit.source }, place(hit.source))),
      ),
    ),
    scored && h("span.score", { title: "How well it matches" }, percent(hit.score)),
    forgettable && button(".quiet", () => forget(hit), icon("forget"), h("span.wide", "Forget")),
  );
}

/** Why a recall ended as it did, and what it brought. */
export const evidence = (recall) =>
  h(
    ".evidence",
    h("p.muted", `${sentence(recall.reason)}.`),
    recall.hits.length > 0 && h("ul", recall.hits.map((hit) => passage(hit))),
  );

async function forget(hit) {
  const warning = [
    h("blockquote.text", hit.text),
    h("p", "The whole message or note item goes, with what was promoted from it. No restore or import brings it back."),
  ];
  if (await ask("Forget this?", warning, "Forget")) {
    await report(await call("forget", { id: hit.id }));
  }
}

/** Say what still holds a thing that was just forgotten. */
export async function report({ remaining, snapshots }) {
  refresh();
  if (!remaining.length && !snapshots.length) return toast("Forgotten.");
  await ask("Forgotten", [
    remaining.length > 0 && [
      h("p", "These say nearly the same, and remain:"),
      h("ul", remaining.map((hit) => passage(hit, { scored: false }))),
    ],
    snapshots.length > 0 && [
      h("p", "These backups hold it on disk until they expire:"),
      h("ul", snapshots.map((id) => h("li", h("code", id)))),
    ],
  ]);
}
