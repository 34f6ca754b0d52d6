// Backups: make one, and go back to one.

import { call } from "./api.js";
import { ask, button, empty, h, heading, icon, refresh, toast } from "./dom.js";
import { moment, relative, size } from "./words.js";

const REASONS = { manual: "By hand", daily: "Daily", "before-restore": "Before a restore" };

export async function backups({ person, backups: plan }) {
  const snapshots = await call("backups/list");
  const held = person ? `the memory of ${person}` : "every space's files, the database and the settings";
  return h(
    ".page",
    heading("Backups", `Snapshots of ${held}.`, button(".primary", create, icon("plus"), "Back up now")),
    snapshots.length
      ? h("ul.card", snapshots.map((snapshot) => row(snapshot, held)))
      : empty("backups", "No backups yet", "Make the first one now. A restore saves the present state first, so it can be undone."),
    plan && schedule(plan),
  );
}

const schedule = ({ daily, keep }) =>
  h(
    "p.aside",
    daily ? "One is made each day while oneira runs. " : "Daily backups are switched off. ",
    `Of each kind, the newest ${keep} are kept. The settings are `,
    h("code", "oneira.backups.daily"),
    " and ",
    h("code", "keep"),
    ".",
  );

const row = (snapshot, held) =>
  h(
    "li.row",
    h(".halo", icon(snapshot.reason === "before-restore" ? "undo" : "backups")),
    h(
      "",
      h("p", h("b", moment(snapshot.at))),
      h(
        "p.facts",
        h("span", REASONS[snapshot.reason] ?? snapshot.reason),
        h("span", relative(snapshot.at)),
        snapshot.bytes && h("span", size(snapshot.bytes)),
        h("span.wide", snapshot.id),
      ),
    ),
    button("", () => remove(snapshot), "Delete"),
    button("", () => restore(snapshot, held), "Restore"),
  );

async function create() {
  await call("backups/create");
  toast("Backed up.");
  refresh();
}

async function remove({ id, at }) {
  if (!(await ask("Delete this backup?", h("p", `The backup of ${moment(at)} will be gone for good.`), "Delete"))) return;
  await call("backups/delete", { id });
  refresh();
}

async function restore({ id, at }, held) {
  const warning = h("p", `This returns ${held} to ${moment(at)}. The present state is saved first, and what you had it forget stays forgotten.`);
  if (!(await ask("Restore this backup?", warning, "Restore"))) return;
  await call("backups/restore", { id });
  toast("Restored. To undo it, restore the backup at the top.");
  refresh();
}
