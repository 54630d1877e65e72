// npm_steps.js PACKAGE [DEPENDENCY]...
// Unpacks npm packages into node_modules, and lists the steps of trying the first, as blastcell/running/phases.py
// reads them. `npm rebuild` runs the same hooks as `npm install`, and does so even when a dependency is missing.
const { execFileSync } = require("child_process");
const fs = require("fs");
const path = require("path");
const { PLAIN_NAME, readJson, unfetchedDependencies } = require("./npm_sources.js");

const FLAGS = ["--offline", "--foreground-scripts", "--ignore-scripts=false", "--no-update-notifier"];
const NPM = ["/usr/bin/node", "/usr/bin/npm", "rebuild", ...FLAGS];
const FETCHED = "/var/cache/fetched";
const MCP_CLIENT = ["/usr/bin/python3", "-BESs", `${__dirname}/mcp_client.py`, "--maybe"];
const emit = (step) => console.log(JSON.stringify(step));

function unpack(tarball) {
  fs.mkdirSync("node_modules", { recursive: true });
  const scratch = fs.mkdtempSync("node_modules/unpacking-");
  execFileSync("tar", ["--extract", "--no-same-owner", "--strip-components=1", "-f", tarball, "-C", scratch]);
  const facts = readJson(`${scratch}/package.json`);
  const name = PLAIN_NAME.test(facts.name ?? "") ? facts.name : "package";
  const folder = path.resolve("node_modules", name);
  fs.mkdirSync(path.dirname(folder), { recursive: true });
  fs.rmSync(folder, { recursive: true, force: true });
  fs.renameSync(scratch, folder);
  fs.chmodSync(folder, 0o755);
  return { ...facts, name, folder };
}

const [submitted, ...dependencies] = process.argv.slice(2);
const sample = fs.existsSync(`${FETCHED}/sample/package.tgz`) ? `${FETCHED}/sample/package.tgz` : submitted;
if (fs.existsSync(`${FETCHED}/npm/node_modules`)) {
  fs.cpSync(`${FETCHED}/npm/node_modules`, "node_modules", { recursive: true, verbatimSymlinks: true });
}
const attached = dependencies.map(unpack).map((one) => one.name);
const { name, folder, ...facts } = unpack(sample);

const missing = new Set();
for (const [needed, version] of Object.entries(facts.dependencies ?? {})) {
  const places = [".", folder].map((place) => path.join(place, "node_modules", needed));
  const isOptional = needed in (facts.optionalDependencies ?? {});
  if (!isOptional && !places.some(fs.existsSync)) missing.add(`${needed}@${version}`);
}
for (const [needed, source] of unfetchedDependencies(folder, facts, `${FETCHED}/npm/package-lock.json`)) {
  if (!attached.includes(needed)) missing.add(`${needed}@${source}`);
}
for (const one of missing) emit({ missing: one });
emit({ phase: "install", argv: NPM, role: "tool", check: "succeeds" });
const programs = new Set(typeof facts.bin === "string" ? [facts.bin] : Object.values(facts.bin ?? {}));
const names = [name, ...Object.keys(facts.dependencies ?? {})];
const mayServeMcp = Boolean(facts.mcpName) || names.some((one) => /modelcontextprotocol|\b(fast)?mcp\b/.test(one));
// Importing a server's main file would start it, with nobody to speak to it.
const isTheServer = mayServeMcp && [...programs].some((one) => path.join(one) === path.join(facts.main ?? "index.js"));
if (!isTheServer && (facts.main || facts.exports || fs.existsSync(`${folder}/index.js`))) {
  emit({ phase: "import", argv: ["/usr/bin/node", "-e", "import(process.argv[1])", name] });
}
for (const program of programs) {
  const argv = [path.join(folder, program)];
  if (mayServeMcp) emit({ phase: "entry point", argv: [...MCP_CLIENT, ...argv], role: "starter", check: "passes" });
  else emit({ phase: "entry point", argv });
}
