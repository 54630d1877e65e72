// kernel.js SOCKET
// Runs the cells that cell.pl hands it, one at a time, in one context. blastcell/model/cells.py is the other side.
const fs = require("fs");
const inspector = require("inspector");
const net = require("net");
const util = require("util");

const MARK = "\x1eshown:";
const session = new inspector.Session();
const post = util.promisify(session.post.bind(session));
const descriptors = { stdout: 1, stderr: 2 };
let count = 0;

const tell = (shown) => fs.writeFileSync(descriptors.stderr, `${MARK}${JSON.stringify(shown)}\n`);

// The value behind one of the inspector's handles.
async function valueOf(handle) {
  const { objectId } = (await post("Runtime.evaluate", { expression: "globalThis" })).result;
  const given = { objectId: handle.objectId, value: handle.value, unserializableValue: handle.unserializableValue };
  const keep = "function (value) { this[Symbol.for('last')] = value }";
  await post("Runtime.callFunctionOn", { objectId, functionDeclaration: keep, arguments: [given] });
  return globalThis[Symbol.for("last")];
}

function asJson(value) {
  const isPlain = Array.isArray(value) || value?.constructor === Object;
  try {
    return isPlain ? JSON.parse(JSON.stringify(value)) : undefined;
  } catch {
    return undefined;
  }
}

// As a console does it: a name can be declared again, and `await` works at the top.
async function evaluate(code) {
  const answer = await post("Runtime.evaluate", { expression: code, replMode: true });
  if (answer.exceptionDetails) throw await valueOf(answer.exceptionDetails.exception);
  const value = await valueOf(answer.result);
  if (value !== undefined) tell({ value: { is_main_result: true, text: util.inspect(value), json: asJson(value) } });
}

async function runCell({ code, env }) {
  const before = { ...process.env };
  Object.assign(process.env, env);
  tell({ count: ++count });
  try {
    await evaluate(code);
    return true;
  } catch (error) {
    const traceback = String(error?.stack ?? "");
    tell({ error: { name: String(error?.name ?? "Error"), value: String(error?.message ?? error), traceback } });
    return false;
  } finally {
    for (const name of Object.keys(env)) {
      if (name in before) process.env[name] = before[name];
      else delete process.env[name];
    }
  }
}

async function serve(connection) {
  connection.write("+");
  const pieces = [];
  connection.on("data", (piece) => pieces.push(piece));
  await new Promise((resolve) => connection.on("end", resolve).on("close", resolve).closed && resolve());
  const [, pid, request] = Buffer.concat(pieces).toString().match(/^(\d+)\n(.*)$/s);
  descriptors.stdout = fs.openSync(`/proc/${pid}/fd/1`, "a");
  descriptors.stderr = fs.openSync(`/proc/${pid}/fd/2`, "a");
  const hasPassed = await runCell(JSON.parse(request));
  Object.values(descriptors).forEach((fd) => fs.closeSync(fd));
  Object.assign(descriptors, { stdout: 1, stderr: 2 });
  connection.end(hasPassed ? "0" : "1");
}

for (const name of Object.keys(descriptors)) {
  process[name].write = (data, ...rest) => {
    fs.writeFileSync(descriptors[name], data);
    rest.find((one) => typeof one === "function")?.();
    return true;
  };
}
globalThis.require = require("module").createRequire(`${process.cwd()}/`);
process.on("uncaughtException", (error) => console.error(error));
session.connect();

// Nothing can stop a cell that never yields, so an interruption is left to end the kernel.
let turn = Promise.resolve();
const server = net.createServer({ allowHalfOpen: true }, (connection) => {
  connection.on("error", () => {});
  turn = turn.then(() => serve(connection)).catch(() => connection.destroy());
});
server.listen(process.argv[2]);
