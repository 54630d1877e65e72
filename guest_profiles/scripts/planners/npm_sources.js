// Finds what npm would install for a package although the run lacks it: what comes from a URL, git or a path, and
// what the package's npm-shrinkwrap.json pins. Each dependency is a pair of its name and what is wanted of it.
const fs = require("fs");

const NAME = String.raw`(?:@\w[\w.-]*/)?\w[\w.-]*`;
const PLAIN_NAME = new RegExp(`^${NAME}$`);
const RANGE_TAG_OR_ALIAS = new RegExp(String.raw`^(npm:${NAME}@?|workspace:|catalog:)?(?!\.)[\w .*^~<>=|+-]*$`);
const TARBALL = /\.(tgz|tar|tar\.gz)$/i;
// npm replaces this host, and no other, with the registry that it is told to use.
const AT_THE_REGISTRY = new RegExp(
  String.raw`^https?://registry\.npmjs\.org/(?<name>(@\w[\w.-]*/)?(?<base>\w[\w.-]*))` +
    String.raw`/-/\k<base>-(?<version>\d[\w.+-]*)\.tgz$`,
);
const KINDS = ["dependencies", "optionalDependencies", "peerDependencies"];

function readJson(file) {
  return JSON.parse(fs.readFileSync(file, "utf8").replace(/^\uFEFF/, ""));
}

function isFromTheRegistry([name, wanted]) {
  return PLAIN_NAME.test(name) && RANGE_TAG_OR_ALIAS.test(wanted) && !TARBALL.test(wanted);
}

function declaredBy(facts) {
  return KINDS.flatMap((kind) => Object.entries(facts[kind] ?? {}));
}

// An entry's address decides what is installed, whatever name and version it claims.
function pinOf(name, entry) {
  const tarball = AT_THE_REGISTRY.exec(entry.resolved ?? "")?.groups;
  return tarball ? [tarball.name, tarball.version] : [name, entry.resolved || entry.version];
}

// Up to version 6, npm wrote a lock file as a tree.
function entriesOfTree(tree) {
  return Object.entries(tree ?? {}).flatMap(([name, entry]) => [
    { name, entry, needs: Object.entries(entry.requires ?? {}) },
    ...entriesOfTree(entry.dependencies),
  ]);
}

// Since version 7, it writes a table by location. The empty location is the package itself.
function entriesOfTable(table) {
  return Object.entries(table ?? {})
    .filter(([location]) => location)
    .map(([location, entry]) => {
      const name = entry.name ?? location.split("node_modules/").pop();
      return { name, entry, needs: declaredBy(entry) };
    });
}

function entriesOf(lockFile) {
  const lock = fs.existsSync(lockFile) ? readJson(lockFile) : {};
  return [...entriesOfTable(lock.packages), ...entriesOfTree(lock.dependencies)];
}

// `fetchedLock` is the lock file that npm wrote when it fetched the package's dependencies from the mirror.
function unfetchedDependencies(folder, facts, fetchedLock) {
  const fetched = new Set(entriesOf(fetchedLock).map(({ name, entry }) => `${name}@${entry.version}`));
  const shrinkwrap = entriesOf(`${folder}/npm-shrinkwrap.json`);
  const needs = [...declaredBy(facts), ...shrinkwrap.flatMap((one) => one.needs)];
  const pins = shrinkwrap.map(({ name, entry }) => pinOf(name, entry));
  return [...needs.filter((one) => !isFromTheRegistry(one)), ...pins.filter((one) => !fetched.has(one.join("@")))];
}

module.exports = { PLAIN_NAME, readJson, unfetchedDependencies };
