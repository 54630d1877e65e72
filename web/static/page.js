// What every page does: copying, menus, confirming, the theme, the search key, and keeping live parts fresh.
"use strict";

async function copy(button) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(button.dataset.copy);
  } else {
    // The clipboard API exists only under HTTPS and on localhost.
    const field = Object.assign(document.createElement("textarea"), { value: button.dataset.copy, className: "unseen" });
    button.after(field);
    field.select();
    document.execCommand("copy");
    field.remove();
    button.focus();
  }
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = button.dataset.label), 1200);
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-theme-switch]")) switchTheme();
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select, textarea")) {
    event.preventDefault();
    document.querySelector("[data-slash]")?.focus();
  }
  const menu = event.key === "Escape" && document.querySelector(".menu[open]");
  if (menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

document.addEventListener("submit", (event) => {
  if (event.target.dataset.confirm && !confirm(event.target.dataset.confirm)) event.preventDefault();
});

const focusable = (part) => [...part.querySelectorAll("a, button, summary")];

// A part with data-refresh is replaced by its newer self, as is the one that its data-with names.
// When the page no longer has that part, it is loaded again.
async function keepFresh(part) {
  while (Number(part.dataset.refresh)) {
    await new Promise((resolve) => setTimeout(resolve, Number(part.dataset.refresh)));
    if (document.hidden || !getSelection().isCollapsed || part.matches(":active")) continue;
    let page;
    try {
      page = await (await fetch(location.href)).text();
    } catch {
      continue; // The service is restarting.
    }
    const parsed = new DOMParser().parseFromString(page, "text/html");
    const fresh = parsed.getElementById(part.id);
    if (!fresh) return location.reload();
    part.dataset.refresh = fresh.dataset.refresh;
    if (part.dataset.with) document.getElementById(part.dataset.with).replaceChildren(...parsed.getElementById(part.dataset.with).childNodes);
    // Each answer has its own CSRF token, which is no reason to redraw.
    if (fresh.textContent === part.textContent || part.matches(":active")) continue;
    const focused = focusable(part).indexOf(document.activeElement);
    part.replaceChildren(...fresh.childNodes);
    focusable(part)[focused]?.focus();
  }
}

document.querySelectorAll("[data-refresh]").forEach(keepFresh);
