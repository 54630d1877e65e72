// A shell in a session. Output comes by long polling, and keys go in order, one request at a time.
"use strict";

const place = document.getElementById("terminal");
// What the guest prints is hostile, so its links lead nowhere.
const terminal = new Terminal({ fontSize: 13, fontFamily: getComputedStyle(place).fontFamily, linkHandler: { activate() {} } });
const fit = new FitAddon.FitAddon();
const rest = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let shell; // its address, while one runs
let unsent = [];
let sending = false;
let replaying = false;

async function call(url, body) {
  const headers = { Accept: "application/json", "Content-Type": "application/json", "X-CSRFToken": place.dataset.csrf };
  const answer = await fetch(url, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
  if (!answer.ok) throw new Error((await answer.json()).error.message);
  return answer.status === 204 ? null : answer.json();
}

const notice = (text) => terminal.write(`\r\n\x1b[33m${text.replace(/\p{Cc}/gu, " ")}\x1b[0m\r\n`);

async function send() {
  if (sending || !shell) return;
  sending = true;
  try {
    do {
      const stdin = btoa(String.fromCharCode(...unsent.splice(0, 16384)));
      await call(shell, { stdin, terminal: [terminal.rows, terminal.cols] });
    } while (unsent.length);
  } catch (error) {
    unsent = [];
    notice(error.message);
  }
  sending = false;
}

async function follow() {
  const started = await call(place.dataset.url, {});
  shell = `${place.dataset.url}/${started.id}`;
  let at = Math.max(0, started.stdout_bytes - 200000);
  if (!started.stdout_bytes) send();
  for (;;) {
    const piece = await call(`${shell}?stdout_at=${at}&wait=20`).catch(() => rest(2000));
    if (!piece) continue; // The service is restarting.
    const bytes = Uint8Array.from(atob(piece.stdout), (character) => character.charCodeAt(0));
    replaying = at < started.stdout_bytes; // Old questions to the terminal must not be answered again.
    await new Promise((resolve) => terminal.write(bytes, resolve));
    replaying = false;
    at += bytes.length;
    if (piece.exit_code !== null) break;
  }
  shell = undefined;
  notice("The shell has ended. Press Enter for another.");
}

const begin = () => follow().catch((error) => notice(error.message));

terminal.loadAddon(fit);
terminal.open(place);
fit.fit();
terminal.onData((text) => {
  if (replaying) return;
  if (!shell) return text === "\r" && begin();
  unsent = unsent.concat([...new TextEncoder().encode(text)]);
  send();
});
// Tab and Escape belong to the shell, so leaving takes another key.
terminal.attachCustomKeyEventHandler((event) => {
  const leaves = event.key === "Escape" && event.shiftKey;
  if (leaves) document.getElementById("seen").focus();
  return !leaves;
});
terminal.textarea.setAttribute("aria-describedby", "way-out");
terminal.onResize(send);
addEventListener("resize", () => fit.fit());
if (!document.getElementById("desktop") && !place.dataset.owner) terminal.focus();
// Looking at someone else's session must change nothing in it.
if (place.dataset.owner) notice(`This session is ${place.dataset.owner}'s. Press Enter to use a root shell in it.`);
else begin();
