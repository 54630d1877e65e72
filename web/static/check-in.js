// The check-in desk: sending each chosen file to a new check, and then going to that check's page.
"use strict";

const desk = document.getElementById("desk");
const sending = document.getElementById("sending");
const problem = document.getElementById("problem");
const pickers = desk.querySelectorAll("input[type=file]");

function request(method, url, body, onProgress) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.upload.onprogress = onProgress;
    call.onloadend = () => {
      if (call.status >= 200 && call.status < 300) resolve(call.response);
      else reject(new Error(call.response?.error?.message ?? "Sending failed. Is the stick still in, and the appliance up?"));
    };
    call.open(method, url);
    call.responseType = "json";
    call.setRequestHeader("Accept", "application/json");
    call.setRequestHeader("X-CSRFToken", desk.elements.csrf_token.value);
    if (method === "PUT") call.setRequestHeader("Content-Type", "application/octet-stream");
    call.send(body);
  });
}

function requireWithinLimits(files, bytes) {
  const { maxGib, maxFiles } = desk.dataset;
  if (files.length > Number(maxFiles)) throw new Error(`It has ${files.length} files. A check takes at most ${maxFiles}.`);
  if (bytes > Number(maxGib) * 2 ** 30) throw new Error(`It holds more than ${Number(maxGib)} GiB, which is the most that a check takes.`);
}

async function isReadable(file) {
  try {
    await file.slice(0, 1).arrayBuffer();
    return true;
  } catch {
    return false;
  }
}

async function sendFiles(url, files, bytes) {
  let sent = 0;
  for (const [number, file] of files.entries()) {
    sending.querySelector("p").textContent = `Sending file ${number + 1} of ${files.length}. Keep this page open, and leave the stick in.`;
    const query = new URLSearchParams({ path: file.webkitRelativePath || file.name });
    const canBeSent = await isReadable(file);
    if (!canBeSent) query.set("problem", "unreadable");
    const showProgress = ({ loaded }) => (sending.querySelector("progress").value = (sent + loaded) / (bytes || 1));
    await request("PUT", `${url}/files?${query}`, canBeSent ? file : "", showProgress);
    sent += file.size;
  }
  await request("POST", `${url}/close`, new URLSearchParams({ files: files.length }));
}

async function check(files) {
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  requireWithinLimits(files, bytes);
  const chosen = files[0].webkitRelativePath.split("/")[0] || files[0].name;
  const name = [desk.elements.name.value.trim(), chosen].filter(Boolean).join(": ");
  const { url } = await request("POST", desk.action, new URLSearchParams({ name }));
  try {
    await sendFiles(url, files, bytes);
  } catch (error) {
    await request("POST", `${url}/cancel`).catch(() => {});
    throw error;
  }
  return url;
}

function showSending(isSending) {
  sending.hidden = !isSending;
  for (const picker of pickers) picker.disabled = isSending;
  window.onbeforeunload = isSending ? (event) => event.preventDefault() : null;
}

async function onChoice({ target }) {
  const files = [...target.files];
  target.value = "";
  problem.hidden = true;
  showSending(true);
  try {
    if (!files.length) throw new Error("There is no file in it.");
    const url = await check(files);
    showSending(false);
    location.assign(url);
  } catch (error) {
    showSending(false);
    Object.assign(problem, { textContent: `${error.message} It was not checked, so it cannot come in.`, hidden: false });
  }
}

for (const picker of pickers) picker.addEventListener("change", onChoice);
desk.addEventListener("submit", (event) => event.preventDefault());
