// Numbers and times as people say them.

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** A conversation's or a file's name, without what only a program reads. */
export function place(source) {
  if (/^(ui-\d+|chat-[\da-f]{16}|[\da-f-]{36})$/.test(source)) return "a chat";
  return source.replace(/^agent:[^:]+:((explicit|dashboard):)?/, "");
}

export function duration(ms) {
  if (ms >= 1000) return `${(ms / 1000).toFixed(1)} s`;
  return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

export const size = (bytes) =>
  bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;

/** The date as the gateway wrote it, so that a note's day is the same in every time zone. */
export const day = (iso, dateStyle = "medium") =>
  new Date(`${iso.slice(0, 10)}T12:00`).toLocaleDateString(undefined, { dateStyle });

export const moment = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function relative(iso) {
  const seconds = (new Date(iso) - Date.now()) / 1000;
  const units = { year: 31536000, month: 2592000, day: 86400, hour: 3600, minute: 60 };
  const [unit, length] = Object.entries(units).find(([, span]) => Math.abs(seconds) >= span) ?? [];
  if (!unit) return seconds > 5 ? "in a moment" : "just now";
  return new Intl.RelativeTimeFormat("en").format(Math.round(seconds / length), unit);
}
