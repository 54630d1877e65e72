// Finds what npm would fetch for a package from somewhere else than its registry: a URL, git or a path.
const fs = require("fs");

const NAME = String.raw`(@\w[\w.-]*/)?\w[\w.-]*`;
const PLAIN_NAME = new RegExp(`^${NAME}$`);
const RANGE_TAG_OR_ALIAS = new RegExp(String.raw`^(npm:${NAME}@?|workspace:|catalog:)?(?!\.)[\w .*^~<>=|+-]*$`);
const TARBALL = /\.(tgz|tar|tar\.gz)$/i;
// npm replaces this host, and no other, with the registry that it is told to use.
const AT_THE_REGISTRY = /^https?:\/\/registry\.npmjs\.org\//;
const KINDS = ["dependencies", "optionalDependencies", "peerDependencies"];

function readJson(file) {
  return JSON.parse(fs.readFileSync(file, "utf8").replace(/^\uFEFF/, ""));
}

function isFromTheRegistry([name, wanted]) {
  return PLAIN_NAME.test(name) && RANGE_TAG_OR_ALIAS.test(wanted) && !TARBALL.test(wanted);
}

// This and the functions below give each dependency as a pair of its name and what is wanted of it.
function declaredBy(facts) {
  return KINDS.flatMap((kind) => Object.entries(facts[kind] ?? {}));
}

function pinnedBy(name, entry) {
  const pins = [[name, entry.version ?? ""]];
  if (entry.resolved && !AT_THE_REGISTRY.test(entry.resolved)) pins.push([name, entry.resolved]);
  return pins;
}

// Up to version 6, npm wrote a tree.
function inTree(entries) {
  return Object.entries(entries ?? {}).flatMap(([name, entry]) => [
    ...pinnedBy(name, entry),
    ...Object.entries(entry.requires ?? {}),
    ...inTree(entry.dependencies),
  ]);
}

// Since version 7, it writes a table by location. The empty location is the package itself.
function inTable(entries) {
  return Object.entries(entries ?? {}).flatMap(([location, entry]) => {
    const name = entry.name ?? location.split("node_modules/").pop();
    return location ? [...pinnedBy(name, entry), ...declaredBy(entry)] : [];
  });
}

function inShrinkwrap(folder) {
  const file = `${folder}/npm-shrinkwrap.json`;
  const lock = fs.existsSync(file) ? readJson(file) : {};
  return [...inTable(lock.packages), ...inTree(lock.dependencies)];
}

function outsideDependencies(folder, facts) {
  return [...declaredBy(facts), ...inShrinkwrap(folder)].filter((one) => !isFromTheRegistry(one));
}

module.exports = { PLAIN_NAME, outsideDependencies, readJson };
