// Runs a WASI module with the whole of the guest's file system open to it.
const { WASI } = require("wasi");

const args = process.argv.slice(2);
const wasi = new WASI({ version: "preview1", args, env: process.env, preopens: { "/": "/" }, returnOnExit: true });
let instance;
try {
  const compiled = new WebAssembly.Module(require("fs").readFileSync(args[0]));
  instance = new WebAssembly.Instance(compiled, { wasi_snapshot_preview1: wasi.wasiImport });
  if (!instance.exports._start || !instance.exports.memory) throw new Error("It is not a WASI program: it has no _start.");
} catch (error) {
  console.error(error.message);
  process.exit(127);
}
process.exitCode = wasi.start(instance);
