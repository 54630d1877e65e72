// What every page does: copying, menus, the theme, the search key, and keeping live parts fresh.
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

// A menu opens at the right edge of its row, which is always on the screen, and moves to its button if there is room.
function alignMenu(menu) {
  const panel = menu.lastElementChild;
  panel.style.right = "";
  const place = panel.getBoundingClientRect();
  const toItsButton = place.right - menu.firstElementChild.getBoundingClientRect().right;
  panel.style.right = `${Math.max(0, Math.min(toItsButton, place.left - 14))}px`;
}

document.addEventListener("toggle", ({ target }) => target.matches(".menu[open]") && alignMenu(target), true);

// What scrolls sideways must be reachable by keyboard.
function fitToTheWindow() {
  document.querySelectorAll(".menu[open]").forEach(alignMenu);
  for (const part of document.querySelectorAll(".card.flush, .manual pre")) {
    if (part.scrollWidth > part.clientWidth) part.tabIndex = 0;
  }
}

addEventListener("resize", fitToTheWindow);
fitToTheWindow();

const focusable = (part) => [...part.querySelectorAll("a, button, summary, input:not([type=hidden])")];
const PATIENCE_MILLISECONDS = 10000;

// Null if the service, or a proxy in front of it, does not give one. The page then says that it is out of date.
async function newerPage() {
  let text = null;
  try {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
    if (answer.status < 500) text = await answer.text();
  } catch {
    // It is down, or restarting.
  }
  document.getElementById("unreachable").hidden = text !== null;
  return text === null ? null : new DOMParser().parseFromString(text, "text/html");
}

// The focus stays with its row, wherever that has moved. If the row has gone, no other takes its place.
function redraw(part, fresh) {
  const row = part.contains(document.activeElement) && document.activeElement.closest("[data-row]");
  const focused = focusable(row || part).indexOf(document.activeElement);
  part.replaceChildren(...fresh.childNodes);
  const successor = row ? part.querySelector(`[data-row="${row.dataset.row}"]`) : part;
  const isARowsLink = row && row.querySelector("a.name") === focusable(row)[focused];
  if (successor) (isARowsLink ? successor.querySelector("a.name") : focusable(successor)[focused])?.focus({ preventScroll: true });
  fitToTheWindow();
}

// A part with data-refresh is replaced by its newer self, as is the one that its data-with names.
// When the page no longer has that part, or it has data-reload, the page is loaded again.
async function keepFresh(part) {
  while (Number(part.dataset.refresh)) {
    await new Promise((resolve) => setTimeout(resolve, Number(part.dataset.refresh)));
    if (document.hidden) continue;
    const parsed = await newerPage();
    if (!parsed || !getSelection().isCollapsed || part.matches(":active, :has(input:checked)")) continue;
    const fresh = parsed.getElementById(part.id);
    if (!fresh) return location.reload();
    part.dataset.refresh = fresh.dataset.refresh;
    if (part.dataset.with) document.getElementById(part.dataset.with).replaceChildren(...parsed.getElementById(part.dataset.with).childNodes);
    // Each answer has its own CSRF token, which is no reason to redraw.
    if (fresh.textContent === part.textContent || part.matches(":active")) continue;
    if ("reload" in part.dataset) return location.reload();
    redraw(part, fresh);
  }
}

document.querySelectorAll("[data-refresh]").forEach(keepFresh);
