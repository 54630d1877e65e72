// call_function.js FILE FUNCTION: loads a file, and calls a function or a method in it with decoy arguments.
const fs = require("fs");
const Module = require("module");

const [file, name] = process.argv.splice(2);
const DECOYS = ["decoy", "decoy", "decoy"];
const isAClass = (value) => typeof value === "function" && /^class\b/.test(Function.prototype.toString.call(value));

// A script's own functions are not exported, so it is given a way to look them up.
async function load() {
  const loaded = new Module(file);
  loaded.filename = file;
  loaded.paths = Module._nodeModulePaths(require("path").dirname(file));
  try {
    loaded._compile(`${fs.readFileSync(file, "utf8")}\n;module.lookUp = (name) => eval(name);`, file);
    return loaded;
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    return { exports: await import(file) };
  }
}

async function main() {
  const { exports, lookUp } = await load();
  const [first, ...rest] = name.split(".");
  let owner = exports;
  let target = exports[first] ?? exports.default?.[first] ?? (first === "default" ? exports : lookUp(first));
  for (const part of rest) {
    owner = part in target ? target : new target(...DECOYS);
    target = owner[part];
  }
  // Decoy arguments are bound to upset it at some point. What counts is what it has done by then.
  try {
    await (isAClass(target) ? new target(...DECOYS) : target.apply(owner, DECOYS));
  } catch {}
}

main();
