// Drag and drop, and uploading each file with its own progress bar. The form also works without this.
"use strict";

const form = document.getElementById("upload");
const picker = form.querySelector(".drop input");
const list = form.querySelector(".chosen");
const start = form.querySelector(".button.primary");
const waiting = new Map(); // row to file
const limitMib = Number(form.dataset.limitMib);

function sizeOf(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

function conclude(row, text, refused) {
  row.querySelector("progress").hidden = true;
  Object.assign(row.querySelector(".outcome"), { textContent: text, className: refused ? "outcome refused" : "outcome" });
}

function choose(files) {
  for (const file of files) {
    const row = document.getElementById("chosen-file").content.firstElementChild.cloneNode(true);
    // Names are the sample's own text: controls and direction marks are spelt out.
    row.querySelector(".name").textContent = file.name.replace(/[\p{Cc}\p{Cf}]/gu, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`);
    row.querySelector(".dim").textContent = sizeOf(file.size);
    row.querySelector("button").onclick = () => (waiting.delete(row), row.remove());
    list.append(row);
    if (!file.size) conclude(row, "This file is empty.", true);
    else if (file.size > limitMib * 2 ** 20) conclude(row, `This is over the limit of ${limitMib} MiB.`, true);
    else waiting.set(row, file);
  }
}

function upload(row, file) {
  return new Promise((resolve) => {
    const fields = new FormData(form);
    const request = new XMLHttpRequest();
    const bar = row.querySelector("progress");
    fields.set("file", file);
    conclude(row, "", false);
    bar.hidden = false;
    request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
    request.onloadend = () => {
      const url = request.response?.url;
      if (url) {
        waiting.delete(row);
        row.remove();
      } else {
        conclude(row, request.response?.error?.message ?? "The upload failed. Is this a folder, or is the appliance down?", true);
      }
      resolve(url);
    };
    request.open("POST", form.action);
    request.responseType = "json";
    request.setRequestHeader("Accept", "application/json");
    request.send(fields);
  });
}

picker.className = "unseen";
picker.addEventListener("change", () => {
  choose(picker.files);
  picker.value = "";
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!waiting.size) return picker.click();
  start.disabled = true;
  const urls = [];
  for (const [row, file] of waiting) urls.push(await upload(row, file));
  start.disabled = false;
  // What was refused stays on the page, with its reason.
  if (!list.children.length) location.assign(urls.length === 1 ? urls[0] : location.href);
});

for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files") || event.target.matches?.(".fields input, .by-url input")) return;
    event.preventDefault();
    form.classList.toggle("dragging", name === "dragover");
    if (name === "drop") choose(event.dataTransfer.files);
  });
}
