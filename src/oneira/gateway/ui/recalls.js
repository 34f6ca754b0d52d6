// Recalls: what each recent turn cost, and what it brought.

import { call } from "./api.js";
import { empty, figure, h, heading, link } from "./dom.js";
import { OUTCOMES, cost, evidence, outcome } from "./hits.js";
import { count, duration, moment, number, percent, place, relative } from "./words.js";

export async function recalls(overview) {
  const log = await call("recalls", { limit: 200 });
  return h(
    ".page",
    heading("Recalls", "Before each reply, oneira decides whether the past matters."),
    overview.unnamed_chats > 0 && unnamed(overview.unnamed_chats),
    log.length
      ? [figures(log), outcomes(log), h("h2.label", "Recent turns"), h(".card", log.map(row))]
      : empty("recalls", "No recalls yet", "Send a message in ", h("a", { href: link("chat") }, "Chat"), ", or point a chat client at ", h("code", address()), "."),
  );
}

const address = () => new URL("chat/v1", location.href).href;

const unnamed = (total) =>
  h(
    "p.notice",
    h("b", `${count(total, "request")} named no conversation`),
    " since this gateway started, and so got no memory. Send the header ",
    h("code", "X-Oneira-Session"),
    ", or give the client ",
    h("code", address()),
    " as its base URL. In Open WebUI, set ",
    h("code", "ENABLE_FORWARD_USER_INFO_HEADERS=true"),
    ".",
  );

function figures(log) {
  const times = log.map((recall) => recall.elapsed_ms).sort((a, b) => a - b);
  const within = (share) => duration(times[Math.ceil(share * times.length) - 1]);
  const paid = log.filter((recall) => recall.model_calls > 0).length;
  const helped = log.filter((recall) => recall.hits.length > 0).length;
  const of = `of the last ${count(log.length, "turn")}`;
  return h(
    "dl.figures",
    figure("Brought memory", percent(helped / log.length), `${number(helped)} ${of}`),
    figure("Cost a model call", percent(paid / log.length), `${number(paid)} ${of}`),
    figure("Median latency", within(0.5), "before the reply starts"),
    figure("95th percentile", within(0.95), `the slowest took ${within(1)}`),
  );
}

function outcomes(log) {
  const shares = Object.keys(OUTCOMES)
    .map((status) => [status, log.filter((recall) => recall.status === status).length])
    .filter(([, turns]) => turns);
  return h(
    ".outcomes",
    h(".stack", { ariaHidden: "true" }, shares.map(([status, turns]) => h(`i.${status}`, { "--share": turns }))),
    h("ul", shares.map(([status, turns]) => h(`li.${status}`, `${OUTCOMES[status]} ${number(turns)}`))),
  );
}

const row = (recall) =>
  h(
    "details.turn",
    h(
      "summary",
      outcome(recall.status),
      h("span.said", { dir: "auto" }, recall.message || "(not kept)"),
      h("small", cost(recall)),
      h("small.wide", { title: moment(recall.at) }, relative(recall.at)),
    ),
    evidence(recall),
    h("p.facts", h("span", moment(recall.at)), h("span", h("a", { href: link("chat", recall.session) }, place(recall.session)))),
  );
