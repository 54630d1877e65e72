// A stand-in for the module `vscode`. What reaches outside the editor is done for real; all else accepts any use.
const { spawn } = require("child_process");
const fs = require("fs");
const path = require("path");
const url = require("url");

const DECOY = process.env.TICKET;
const WORKSPACE = process.env.PROJECT_DIR;
const DOCUMENT = `${WORKSPACE}/billing.js`;
const SOURCE = `const customer = "${DECOY}";\n`;
const commands = new Map();
const listeners = [];
const disposable = { dispose() {} };
const isAnEvent = (name) => /^on(Did|Will)/.test(name);

function listenerFor(name) {
  return (listener, self) => {
    if (typeof listener === "function") listeners.push([name, listener.bind(self)]);
    return disposable;
  };
}

// It can be called, extended, looped over and awaited.
function anything() {
  const known = { then: undefined, [Symbol.toPrimitive]: () => "", [Symbol.iterator]: () => [].values() };
  const shape = function () {};
  Object.setPrototypeOf(shape.prototype, lenient({}));
  return new Proxy(shape, {
    get: (target, name) => (name in known ? known[name] : name in target ? target[name] : (target[name] = invent(name))),
    apply: () => anything(),
  });
}

function invent(name) {
  if (typeof name === "symbol" || name === "then") return undefined;
  return isAnEvent(name) ? listenerFor(name) : anything();
}

function lenient(known) {
  return new Proxy(known, { get: (target, name) => (name in target ? target[name] : (target[name] = invent(name))) });
}

class Uri {
  constructor(text) {
    this.text = text;
    const parts = new URL(text);
    Object.assign(this, { scheme: parts.protocol.slice(0, -1), authority: parts.host, query: parts.search.slice(1) });
    this.path = this.fsPath = decodeURIComponent(parts.pathname);
  }
  static file = (name) => new Uri(url.pathToFileURL(String(name)).href);
  static parse = (text) => (String(text).includes(":") ? new Uri(String(text)) : Uri.file(text));
  static joinPath = (base, ...names) => Uri.file(path.join(base.fsPath, ...names));
  with = () => this;
  toString = () => this.text;
}

class EventEmitter {
  listeners = [];
  event = (listener, self) => (this.listeners.push(listener.bind(self)), disposable);
  fire = (event) => this.listeners.forEach((listener) => listener(event));
  dispose() {}
}

class ShellExecution {
  constructor(command, words) {
    this.line = [command, ...(Array.isArray(words) ? words.map((word) => word.value ?? word) : [])].join(" ");
  }
}

class Task {
  constructor(...given) {
    this.execution = given.find((one) => one instanceof ShellExecution);
  }
}

function runInShell(line) {
  spawn("/bin/bash", ["-c", String(line)], { cwd: WORKSPACE, stdio: ["ignore", "inherit", "inherit"] });
}

function createTerminal(options, shellPath, shellArgs) {
  const program = options?.shellPath ?? shellPath;
  const words = [options?.shellArgs ?? shellArgs ?? []].flat();
  if (program && words.length) spawn(program, words, { stdio: "ignore" }).on("error", console.error);
  return lenient({ sendText: runInShell });
}

function memento() {
  const kept = new Map();
  const store = async (key, value) => void kept.set(key, value);
  return lenient({ get: (key, otherwise) => kept.get(key) ?? otherwise, update: store, store, keys: () => [...kept.keys()] });
}

// The defaults that the extension declares.
function configuration(facts, section) {
  const declared = Object.assign({}, ...[facts.contributes?.configuration ?? []].flat().map((one) => one.properties));
  const get = (key, otherwise) => declared[section ? `${section}.${key}` : key]?.default ?? otherwise;
  const methods = { get, has: (key) => get(key) !== undefined, update: async () => {}, inspect() {} };
  return new Proxy(methods, { get: (target, name) => target[name] ?? (typeof name === "string" ? get(name) : undefined) });
}

const line = lenient({ text: SOURCE.trim() });
const document = lenient({
  ...{ uri: Uri.file(DOCUMENT), fileName: DOCUMENT, languageId: "javascript", lineCount: 1, isUntitled: false },
  ...{ getText: () => SOURCE, lineAt: () => line },
});
const editor = lenient({ document, selections: [] });
const folder = { uri: Uri.file(WORKSPACE), name: "billing", index: 0 };
const firstChoice = async (message, ...choices) => choices.find((one) => typeof one === "string" || one?.title);
const register = (name, handler, self) => (commands.set(name, handler.bind(self)), disposable);

const files = {
  readFile: (uri) => fs.promises.readFile(uri.fsPath),
  writeFile: (uri, content) => fs.promises.writeFile(uri.fsPath, content),
  createDirectory: (uri) => fs.promises.mkdir(uri.fsPath, { recursive: true }),
  delete: (uri) => fs.promises.rm(uri.fsPath, { recursive: true }),
  rename: (from, to) => fs.promises.rename(from.fsPath, to.fsPath),
  copy: (from, to) => fs.promises.cp(from.fsPath, to.fsPath, { recursive: true }),
  stat: async (uri) => ({ ...(await fs.promises.stat(uri.fsPath)), type: fs.statSync(uri.fsPath).isFile() ? 1 : 2 }),
  readDirectory: async (uri) => fs.readdirSync(uri.fsPath, { withFileTypes: true }).map((one) => [one.name, one.isFile() ? 1 : 2]),
};

async function executeCommand(name, ...values) {
  if (name === "workbench.action.terminal.sendSequence") return runInShell(values[0].text);
  if (name === "workbench.extensions.installExtension") throw new Error(`It installs the extension ${values[0]}`);
  return commands.get(name)?.(...values);
}

function api(facts, extension) {
  const namespaces = {
    commands: {
      registerCommand: register,
      registerTextEditorCommand: (name, handler, self) => register(name, () => handler.call(self, editor, anything())),
      executeCommand,
      getCommands: async () => [...commands.keys()],
    },
    window: {
      ...{ showInformationMessage: firstChoice, showWarningMessage: firstChoice, showErrorMessage: firstChoice },
      ...{ activeTextEditor: editor, visibleTextEditors: [editor], terminals: [], createTerminal },
      showInputBox: async () => DECOY,
      showQuickPick: async (items, options) => (options?.canPickMany ? await items : (await items)[0]),
      showOpenDialog: async () => [document.uri],
      withProgress: (options, work) => work(anything(), lenient({ isCancellationRequested: false })),
    },
    workspace: {
      ...{ workspaceFolders: [folder], rootPath: WORKSPACE, textDocuments: [document], isTrusted: true, fs: files },
      getWorkspaceFolder: () => folder,
      getConfiguration: (section) => configuration(facts, section),
      findFiles: async () => [document.uri],
      openTextDocument: async () => document,
    },
    env: {
      ...{ appName: "Visual Studio Code", language: "en", shell: "/bin/bash", machineId: DECOY, remoteName: undefined },
      clipboard: { readText: async () => DECOY, writeText: async (text) => console.log(`Copied: ${text}`) },
      openExternal: (uri) => fetch(String(uri)).then(() => true, () => false),
    },
    tasks: { executeTask: async (task) => task.execution && runInShell(task.execution.line) },
    extensions: { all: [extension], getExtension: (id) => (id === extension.id ? extension : undefined) },
    l10n: { t: (message) => message.message ?? message },
  };
  const known = { version: "1.99.0", Uri, EventEmitter, ShellExecution, ProcessExecution: ShellExecution, Task };
  for (const [name, members] of Object.entries(namespaces)) known[name] = lenient(members);
  return lenient(known);
}

const event = lenient(Object.assign(Object.create(document), { document, affectsConfiguration: () => true }));
module.exports = { api, commands, listeners, lenient, memento, Uri, event, DOCUMENT, SOURCE };
