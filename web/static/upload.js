// Drag and drop, and uploading each file with its own progress bar. The form also works without this.
"use strict";

const form = document.getElementById("upload");
const picker = form.querySelector(".drop input");
const list = form.querySelector(".chosen");
const start = form.querySelector(".button.primary");
const waiting = new Map(); // row to file

// The appliance goes by a file's content. Its name is enough to spare an upload that would be refused.
function limitMibOf(file) {
  const { limitMib, logMib } = form.dataset;
  return Math.max(limitMib, /\.(evtx|pcap|pcapng|cap|log(\.\d+)?)$/i.test(file.name) ? logMib : 0);
}

function sizeOf(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

function conclude(row, text, refused) {
  row.querySelector("progress").hidden = true;
  Object.assign(row.querySelector(".outcome"), { textContent: text, className: refused ? "outcome refused" : "outcome" });
}

function confirmRow(row, url) {
  conclude(row, "", false);
  row.querySelector(".outcome").append(Object.assign(document.createElement("a"), { href: url, textContent: "Submitted" }));
  row.querySelector("button").remove();
}

function choose(files) {
  for (const file of files) {
    const row = document.getElementById("chosen-file").content.firstElementChild.cloneNode(true);
    // Names are the sample's own text: controls and direction marks are spelt out.
    row.querySelector(".name").textContent = file.name.replace(/[\p{Cc}\p{Cf}]/gu, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`);
    row.querySelector(".dim").textContent = sizeOf(file.size);
    row.querySelector("button").onclick = () => (waiting.delete(row), row.remove());
    list.append(row);
    const limitMib = limitMibOf(file);
    if (!file.size) conclude(row, "This file is empty.", true);
    else if (file.size > limitMib * 2 ** 20) conclude(row, `This is over the limit of ${limitMib} MiB.`, true);
    else waiting.set(row, file);
  }
}

// The volumes of a split archive go in one request, so that they are opened together.
const volumeSuffixes = [
  /\.(7z|zip|rar|tar|t?gz|t?bz2|t?xz|zst|iso|wim|cab)\.(\d{2,4}|(part-?)?a[a-z])$/i,
  /\.(z\d{2,3}|zip)$/i,
  /\.(part\d{1,4}\.rar|r\d\d|rar)$/i,
];

function batches() {
  const rowsByKey = new Map();
  for (const [row, file] of waiting) {
    const scheme = volumeSuffixes.findIndex((suffix) => suffix.test(file.name));
    const key = scheme < 0 ? row : file.name.replace(volumeSuffixes[scheme], `/${scheme}`);
    rowsByKey.set(key, [...(rowsByKey.get(key) ?? []), row]);
  }
  return rowsByKey.values();
}

function upload(rows) {
  return new Promise((resolve) => {
    const fields = new FormData(form);
    const request = new XMLHttpRequest();
    const bars = rows.map((row) => row.querySelector("progress"));
    for (const name of ["file", "url", "content"]) fields.delete(name);
    for (const row of rows) {
      fields.append("file", waiting.get(row));
      conclude(row, "", false);
    }
    for (const bar of bars) bar.hidden = false;
    request.upload.onprogress = ({ loaded, total }) => bars.forEach((bar) => (bar.value = loaded / total));
    request.onloadend = () => {
      const url = request.response?.url;
      for (const row of rows) {
        if (url) {
          waiting.delete(row);
          confirmRow(row, url);
        } else {
          conclude(row, request.response?.error?.message ?? "The upload failed. Is this a folder, or is the appliance down?", true);
        }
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

// A file in the drop zone is what the URL serves. With several, or with another in that field, the page asks.
function submitUrl(event) {
  const content = form.elements.content;
  const files = [...waiting.values(), ...content.files];
  event.preventDefault();
  if (files.length > 1) {
    for (const row of waiting.keys()) conclude(row, "A URL serves one file. Remove the others, or clear the URL.", true);
    return;
  }
  const chosen = new DataTransfer();
  for (const file of files) chosen.items.add(file);
  content.files = chosen.files;
  for (const row of waiting.keys()) row.remove();
  waiting.clear();
  sendInline(form, form.querySelector("[formaction]"));
}

form.addEventListener("submit", async (event) => {
  if (event.submitter?.hasAttribute("formaction") || form.elements.url.value) return submitUrl(event);
  event.preventDefault();
  if (!waiting.size) return picker.click();
  start.disabled = true;
  const urls = [];
  for (const rows of batches()) urls.push(await upload(rows));
  start.disabled = false;
  // With more than one, each stays on the page: with its link, or with the reason why it was refused.
  const isTheOnlyOne = urls.length === 1 && urls[0] && !list.querySelector(".refused");
  if (isTheOnlyOne) location.assign(urls[0]);
});

for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files") || event.target.matches?.(".fields input, .by-url input")) return;
    event.preventDefault();
    form.classList.toggle("dragging", name === "dragover");
    if (name === "drop") choose(event.dataTransfer.files);
  });
}
