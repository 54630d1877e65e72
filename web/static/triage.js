// Working through analyses by keyboard, in a list or on a report. All of it can also be done with Tab or the mouse.
"use strict";

const bulk = document.getElementById("bulk");
const rows = () => [...document.querySelectorAll("#results tbody tr")];
const boxOf = (row) => row?.querySelector("input[name=id]");
const selected = () => rows().filter((row) => boxOf(row)?.checked);
const currentRow = () => document.activeElement.closest("#results tbody tr");
let borrowed; // the row that is selected only because a key was pressed on it

function showCount() {
  if (bulk) document.getElementById("selected").textContent = `${selected().length || "None"} selected`;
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

function giveBack() {
  boxOf(borrowed).checked = false;
  borrowed.querySelector("a.name").focus();
  borrowed = undefined;
}

function onKey(key) {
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
  if (key === "Escape" && borrowed) giveBack();
  // The panels share one form, whose first button is not always the one that is meant.
  const button = key === "Enter" && target.matches("input, select") && target.closest(".panel section")?.querySelector(".primary");
  const isTyping = target.matches("input:not([type=checkbox]), select, textarea");
  if (button) button.click();
  if (button || (!isTyping && onKey(key))) event.preventDefault();
  showCount();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-select-all]")) selectAll(target.checked);
  showCount();
});

// The next page starts where this one was, which after a review is the next row.
bulk?.addEventListener("submit", () => (sessionStorage.row = rows().indexOf(selected()[0])));
if (bulk && sessionStorage.row) {
  goTo(Number(sessionStorage.row));
  delete sessionStorage.row;
}
showCount();
