// Gives a Node sample the platform, the machine size and the random draws of a variation.
// Node's own modules and npm are told the truth, since they would not work otherwise.
const os = require("os");

const PLATFORMS = { windows: ["win32", "Windows_NT"], macos: ["darwin", "Darwin"] };
const { VARIED_PLATFORM, VARIED_PROCESSORS, VARIED_DRAW } = process.env;

function disguise(owner, name, answer) {
  const truth = owner[name];
  const get = () => {
    const caller = String(new Error().stack).split("\n")[2] ?? "";
    return /node:|[ (]\/usr\/(share|lib)\//.test(caller) ? truth : answer;
  };
  Object.defineProperty(owner, name, { get, configurable: true, enumerable: true });
}

if (VARIED_PLATFORM) {
  const [platform, type] = PLATFORMS[VARIED_PLATFORM];
  disguise(process, "platform", platform);
  disguise(os, "platform", () => platform);
  disguise(os, "type", () => type);
}
if (VARIED_PROCESSORS) {
  const [cpu] = os.cpus();
  os.cpus = () => Array(Number(VARIED_PROCESSORS)).fill(cpu);
  os.availableParallelism = () => Number(VARIED_PROCESSORS);
}
if (VARIED_DRAW) disguise(Math, "random", () => Number(VARIED_DRAW));
