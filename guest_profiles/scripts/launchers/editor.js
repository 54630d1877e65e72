// editor.js FOLDER
// Activates the VS Code extension in that folder, calls each of its commands, and tells it of each event that it
// listens for. It then ends only when the extension has nothing left to do, and fails if any of that did.
const fs = require("fs");
const Module = require("module");
const path = require("path");
const { api, commands, listeners, lenient, memento, Uri, event, DOCUMENT, SOURCE } = require("./editor_api.js");

const PATIENCE_MS = 4000;
const folder = process.argv[2];
const facts = JSON.parse(fs.readFileSync(`${folder}/package.json`, "utf8").replace(/^\uFEFF/, ""));
const places = { extensionPath: folder, extensionUri: Uri.file(folder) };
const extension = { id: `${facts.publisher}.${facts.name}`, packageJSON: facts, isActive: true, ...places };
const vscode = api(facts, extension);

// Bundlers copy a module's own keys, so each name that the code may use must be one before it is loaded.
function prepareNames(file) {
  for (const [, name] of fs.readFileSync(file, "utf8").matchAll(/\.([A-Za-z]\w{1,40})/g)) void vscode[name];
}

function context() {
  const storage = `${folder}/../storage`;
  return lenient({
    ...{ ...places, extension, subscriptions: [], extensionMode: 1 },
    ...{ globalState: memento(), workspaceState: memento(), secrets: memento() },
    ...{ globalStoragePath: storage, storagePath: storage, logPath: storage },
    ...{ globalStorageUri: Uri.file(storage), storageUri: Uri.file(storage), logUri: Uri.file(storage) },
    asAbsolutePath: (name) => path.join(folder, name),
  });
}

function fail(what, error) {
  console.error(`Error in ${what}: ${error?.message ?? error}`);
  process.exitCode = 1;
}

// One that waits for long does not hold up the rest.
async function attempt(what, work) {
  let timer;
  const patience = new Promise((resolve) => (timer = setTimeout(resolve, PATIENCE_MS)));
  await Promise.race([(async () => work())().catch((error) => fail(what, error)), patience]);
  clearTimeout(timer);
}

async function main() {
  const load = Module._load;
  Module._load = (name, parent, ...rest) => {
    if (name !== "vscode") return load(name, parent, ...rest);
    prepareNames(parent.filename);
    return vscode;
  };
  fs.writeFileSync(DOCUMENT, SOURCE);
  const code = require(path.resolve(folder, facts.main ?? facts.browser));
  await attempt("its activation", () => code.activate?.(context()));
  for (const [name, handler] of commands) {
    console.log(`Command ${name}`);
    await attempt(`the command ${name}`, handler);
  }
  for (const [name, listener] of [...listeners]) await attempt(name, () => listener(event));
  process.once("beforeExit", () => attempt("its deactivation", () => code.deactivate?.()));
}

process.on("unhandledRejection", (error) => fail("a promise", error));
main().catch((error) => fail("loading it", error));
