// The Markdown that models write, as elements. Nothing becomes HTML, a link or an image.

import { h } from "./dom.js";

const SPAN = /(`[^`\n]+`|\*\*[^*\n]+\*\*|(?<![\w*])\*[^*\s][^*\n]*\*(?![\w*]))/;
const ITEM = /^( *)([-*+]|\d+[.)]) +(.*)/;

// A block's pattern, at the start of what is left, and how it is drawn. The last fits any line.
const BLOCKS = [
  [/ *```.*\n?([^]*?)(?:\n? *```|$)/y, ([, code]) => h("pre", code)],
  [/#{1,6} +(.*)/y, ([, title]) => h("h3", spans(title))],
  [/(?:---+|\*\*\*+)(?=\n|$)/y, () => h("hr")],
  [/(?:>.*\n?)+/y, ([quote]) => h("blockquote.text", spans(quote.replace(/^> ?/gm, "").trim()))],
  [/\|.*\n\|[-:| ]+\n?(?:\|.*\n?)*/y, ([rows]) => table(rows.trim().split("\n"))],
  [/(?: *(?:[-*+]|\d+[.)]) +.*\n?)+/y, ([items]) => h("ul", items.trimEnd().split("\n").map(item))],
  [/[^\n]+(?:\n(?! *(?:[-*+#>|`]|\d+[.)] ))[^\n]+)*|\n+/y, ([text]) => text.trim() && h("p.text", spans(text))],
];

export function markdown(text) {
  const blocks = [];
  for (let place = 0; place < text.length; ) {
    for (const [pattern, draw] of BLOCKS) {
      pattern.lastIndex = place;
      const match = pattern.exec(text);
      if (!match) continue;
      blocks.push(draw(match));
      place = pattern.lastIndex;
      break;
    }
  }
  return blocks;
}

function spans(text) {
  return text.split(SPAN).map((part, place) => {
    if (place % 2 === 0) return part;
    if (part.startsWith("`")) return h("code", part.slice(1, -1));
    return part.startsWith("**") ? h("b", part.slice(2, -2)) : h("i", part.slice(1, -1));
  });
}

function item(line) {
  const [, indent, mark, text] = line.match(ITEM) ?? [line, "", "", line];
  const shown = mark.length > 1 ? mark : "•";
  return h("li", { "--indent": Math.min(indent.length, 12) }, h("span.muted", shown), h("span", spans(text)));
}

function table([head, , ...rows]) {
  const cells = (row) => row.trim().replace(/^\||\|$/g, "").split("|");
  const draw = (tag) => (row) => h("tr", cells(row).map((cell) => h(tag, spans(cell.trim()))));
  return h("table", draw("th")(head), rows.map(draw("td")));
}
