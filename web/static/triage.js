// Working through analyses by keyboard, in a list or on a report. All of it can also be done with Tab or the mouse.
"use strict";

const bulk = document.getElementById("bulk");
const rows = () => [...document.querySelectorAll("#results tbody tr")];
const boxOf = (row) => row?.querySelector("input[name=id]");
const selected = () => rows().filter((row) => boxOf(row)?.checked);
const currentRow = () => document.activeElement.closest("#results tbody tr");
let borrowed; // the row that is selected only because a key was pressed on it

function nameOf(row) {
  return `Analysis ${row.dataset.row}: ${row.querySelector("a.name").textContent}`;
}

// Each panel names what it will act on.
function showSelection() {
  if (!bulk) return;
  const chosen = selected();
  const numbers = chosen.slice(0, 12).map((row) => row.dataset.row).join(", ");
  const several = `${chosen.length} analyses: ${numbers}${chosen.length > 12 ? " and more" : ""}`;
  const others = chosen.reduce((sum, row) => sum + Number(row.dataset.others ?? 0), 0);
  const alike = others ? `, and ${others} more of the same campaign` : "";
  const target = chosen.length === 1 ? nameOf(chosen[0]) : chosen.length ? several : "Select analyses first.";
  document.getElementById("selected").textContent = `${chosen.length || "None"} selected`;
  for (const line of bulk.querySelectorAll(".target")) line.textContent = target + alike;
}

function goTo(index) {
  const all = rows();
  all[Math.max(0, Math.min(index, all.length - 1))]?.querySelector("a.name").focus();
}

function selectAll(on) {
  for (const row of rows()) boxOf(row).checked = on;
  document.querySelector("[data-select-all]").checked = on;
}

// A control with data-key is pressed, or its menu is opened on it.
function use(control) {
  if (borrowed && currentRow() && currentRow() !== borrowed) giveBack();
  if (bulk && !selected().length) {
    borrowed = currentRow();
    if (!borrowed) return;
    boxOf(borrowed).checked = true;
  }
  const menu = control.closest(".menu");
  if (!menu) return control.click();
  for (const other of document.querySelectorAll(".menu")) other.open = other === menu;
  if (control.type !== "radio") return control.focus();
  control.checked = true;
  menu.querySelector("[name=reason]").select();
}

// What was said of that row must not stay in the panels for the next one.
function giveBack() {
  boxOf(borrowed).checked = false;
  borrowed = undefined;
  for (const menu of bulk.querySelectorAll(".menu")) menu.open = false;
  for (const refusal of bulk.querySelectorAll(".refusal")) refusal.remove();
  showSelection();
}

function leavePanel() {
  const row = borrowed;
  giveBack();
  row.querySelector("a.name").focus();
}

function onKey(key) {
  if (borrowed && "jkx*".includes(key)) {
    if (currentRow()) giveBack();
    else leavePanel();
  }
  const at = rows().indexOf(currentRow());
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (key === "j" || key === "k") goTo(at + (key === "j" ? 1 : -1));
  else if (key === "x" && bulk) boxOf(currentRow())?.click();
  else if (key === "*" && bulk) selectAll(selected().length < rows().length);
  else if (control) use(control);
  else return false;
  return true;
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Escape" && borrowed) leavePanel();
  // The panels share one form, whose first button is not always the one that is meant.
  const button = key === "Enter" && target.matches("input, select") && target.closest(".panel section")?.querySelector(".primary");
  const isTyping = target.matches("input:not([type=checkbox]), select, textarea");
  if (button) button.click();
  if (button || (!isTyping && onKey(key))) event.preventDefault();
  showSelection();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-select-all]")) selectAll(target.checked);
  showSelection();
});

// A click elsewhere abandons the panel. A click on the row's own box selects the row for good.
document.addEventListener("pointerdown", ({ target }) => {
  if (borrowed && !bulk.contains(target)) giveBack();
});

// The next page starts on the same analysis or, if that has left the list, on the one that followed it.
bulk?.addEventListener("accepted", () => {
  const at = rows().indexOf(selected()[0]);
  const nearestFirst = [...rows().slice(at), ...rows().slice(0, at).reverse()];
  sessionStorage.rows = nearestFirst.map((row) => row.dataset.row).join(" ");
});
if (bulk && sessionStorage.rows) {
  const stillListed = sessionStorage.rows.split(" ").map((id) => rows().find((row) => row.dataset.row === id));
  stillListed.find(Boolean)?.querySelector("a.name").focus();
  delete sessionStorage.rows;
}
showSelection();
