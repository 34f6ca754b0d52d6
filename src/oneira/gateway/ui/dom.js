// Elements are built here, and strings only ever become text nodes: stored text stays text.

/** `h("p.muted", {title}, "text", child)`. Children that are null, false or "" are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else element[name] = value;
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.ariaHidden = "true";
  use.setAttribute("href", `#i-${name}`);
  svg.append(use);
  return svg;
}

export function toast(text, kind = "done") {
  const note = h(`.toast.${kind}`, text);
  document.querySelector("#toasts").append(note);
  setTimeout(() => note.remove(), kind === "done" ? 4000 : 9000);
}

/** A button that takes no second press while its action runs. */
export function button(classes, action, ...children) {
  const element = h(`button${classes}`, ...children);
  element.type = "button";
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } finally {
      element.ariaBusy = null;
    }
  };
  return element;
}

/** A modal dialog. True if its `verb` was chosen; with no verb it only tells. */
export function ask(title, body, verb = null, look = ".danger") {
  const dialog = h(
    "dialog",
    { ariaLabel: title },
    h("h2", title),
    body,
    h(
      ".actions",
      button("", () => dialog.close(), verb ? "Cancel" : "Close"),
      verb && button(look, () => dialog.close("yes"), verb),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

export const heading = (title, about, ...actions) =>
  h("header.heading", h("h1", title), h("p", about), h(".actions", actions));

export const empty = (picture, title, ...advice) =>
  h(".empty", h(".halo", icon(picture)), h("h2", title), h("p", advice));

export const figure = (label, value, note) =>
  h(".figure", h("dt", label), h("dd", h("strong", value), h("span", note)));

export const link = (page, ...parts) => `#/${[page, ...parts].map(encodeURIComponent).join("/")}`;

/** Draw the page again, from what the gateway now says. */
export const refresh = () => dispatchEvent(new Event("refresh"));
