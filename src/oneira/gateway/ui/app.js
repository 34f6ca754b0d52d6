// Signing in, the sidebar, and which page is shown.

import { call, choose, isSignedIn, signIn } from "./api.js";
import { backups } from "./backups.js";
import { chat } from "./chat.js";
import { button, empty, fill, h, refresh, toast } from "./dom.js";
import { dreams, setMode } from "./dreams.js";
import { memory } from "./memory.js";
import { recalls } from "./recalls.js";
import { sentence } from "./words.js";

const PAGES = new Map(Object.entries({ chat, memory, dreams, recalls, backups }));
const $ = (selector) => document.querySelector(selector);
let latest = 0;

async function show({ type } = {}) {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (token) {
    signIn(token);
    history.replaceState(null, "", "#/chat");
  }
  if (!isSignedIn()) return welcome();
  const drawing = ++latest;
  let content;
  $("main").ariaBusy = "true";
  try {
    const [, named, ...parts] = location.hash.split("/").map(decodeURIComponent);
    const page = PAGES.has(named) ? named : "chat";
    const overview = await call("overview");
    if (drawing !== latest) return;
    choose(overview);
    drawSidebar(overview);
    markPage(page);
    content = [
      overview.problem && h("p.notice.bad", `${sentence(overview.problem)}. The last good settings are in force.`),
      await PAGES.get(page)(overview, ...parts),
    ];
  } catch (error) {
    if (error.status === 401) {
      signIn(null);
      return welcome(sentence(error.message));
    }
    if (error.status === 403) choose({}); // the tab's space may no longer be open to it
    const retry = button("", refresh, "Try again");
    content = h(".page", empty("short", "This page did not load", error.message, h("br"), retry));
  }
  if (drawing !== latest) return;
  fill($("main"), content).ariaBusy = null;
  settle(type !== "refresh");
}

/** A new page starts at its top. The keyboard goes on from within the page, new or redrawn. */
function settle(isNew) {
  if (isNew) $("main").scrollTop = 0;
  $(".index [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  if (!isNew && document.activeElement !== document.body) return;
  const hasKeyboard = matchMedia("(hover: hover)").matches; // a phone's would cover the page
  ((hasKeyboard && $(".composer textarea, .search input")) || $("main")).focus({ preventScroll: true });
}

function markPage(page) {
  document.title = `${sentence(page)} · oneira`;
  for (const entry of document.querySelectorAll("nav[aria-label=Pages] a")) {
    entry.ariaCurrent = entry.hash === `#/${page}` ? "page" : null;
  }
}

function drawSidebar(overview) {
  $("#sidebar").hidden = false;
  $("a[href='#/dreams']").hidden = !overview.dreaming;
  $("#dreaming").checked = overview.dreaming;
  $("#whose").textContent = overview.person ?? "Owner";
  const options = overview.spaces.map(({ agent, person }) => {
    const selected = agent === overview.agent && person === overview.person;
    const value = JSON.stringify({ agent, person });
    return h("option", { value, selected }, person ? `${person} · ${agent}` : agent);
  });
  fill($("#space"), options).hidden = options.length < 2;
}

function welcome(problem) {
  const token = h("input", { type: "password", required: true, pattern: "[ -~]+", ariaLabel: "Token", placeholder: "oneira_…" });
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(token.value.trim());
    show();
  };
  latest++;
  $("#sidebar").hidden = true;
  $("main").ariaBusy = null;
  fill(
    $("main"),
    h(
      "form.welcome",
      { onsubmit },
      h("img", { src: "ui/icon.svg", alt: "", width: 64, height: 64 }),
      h("h1", "Welcome to oneira"),
      h("p.muted", "Open the link that ", h("code", "oneira gateway"), " printed, or paste a token."),
      problem && h("p.notice.bad", { role: "alert" }, `${problem}.`),
      token,
      h("button.primary", "Sign in"),
    ),
  );
  token.focus();
}

function applyTheme(theme) {
  if (!theme) return;
  document.documentElement.style.colorScheme = theme;
  localStorage.setItem("theme", theme);
}

$("#theme").onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  applyTheme((localStorage.getItem("theme") ?? system) === "dark" ? "light" : "dark");
};
$("#skip").onclick = () => $("main").focus();
$("#leave").onclick = () => {
  signIn(null);
  welcome();
};
$("#dreaming").onchange = ({ target }) => setMode(target.checked ? "core" : "off");
$("#space").onchange = ({ target }) => {
  choose(JSON.parse(target.value));
  history.replaceState(null, "", location.hash.split("/", 2).join("/"));
  show();
};
addEventListener("hashchange", show);
addEventListener("refresh", show);
addEventListener("settings", async () => drawSidebar(await call("overview")));
addEventListener("unhandledrejection", (event) => {
  toast(sentence(event.reason.message), "bad");
  if (event.reason.status) event.preventDefault(); // a refusal, and no fault of this page
});

applyTheme(localStorage.getItem("theme"));
show();
