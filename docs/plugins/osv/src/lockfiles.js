// Reads the exact versions that each kind of lock file pins.

/** @typedef {{ ecosystem: string, name: string, version: string, line: number }} Dependency */
/** @typedef {(text: string) => Dependency[]} Reader */

const TOML_PACKAGE = /^\[\[package\]\]\s+name = "(.+)"\s+version = "(.+)"/gm;

/** @type {[RegExp, Reader][]} */
const READERS = [
  [/^package-lock\.json$/, npm],
  [/^Cargo\.lock$/, matching("crates.io", TOML_PACKAGE)],
  [/^(poetry|uv)\.lock$/, matching("PyPI", TOML_PACKAGE)],
  [
    /^requirements.*\.txt$/,
    matching("PyPI", /^(\w[\w.-]*)(?:\[.*\])? *== *([\w.!+-]+)(?=[\s;]|$)/gm),
  ],
  [/^go\.mod$/, matching("Go", /^(?:require)?[ \t]+([\w-]+\.\S+) v(\S+)(?!.*=>)/gm)],
];

/** @param {string} path */
export const readerFor = (path) =>
  READERS.find(([name]) => name.test(path.slice(path.lastIndexOf("/") + 1)))?.[1];

/**
 * @param {string} ecosystem
 * @param {RegExp} pattern It captures a name and a version.
 * @returns {Reader}
 */
function matching(ecosystem, pattern) {
  return (text) => {
    let [line, counted] = [1, 0];
    return [...text.matchAll(pattern)].map(({ 1: name, 2: version, index }) => {
      line += text.slice(counted, index).split("\n").length - 1;
      counted = index;
      return { ecosystem, name, version, line };
    });
  };
}

/** @type {Reader} */
function npm(text) {
  /** @type {{ packages?: Record<string, { name?: string, version?: string }> }} */
  const { packages } = JSON.parse(text);
  if (!packages) throw new Error("package-lock.json is of version 1; renew it with npm 7 or later");
  const lines = new Map(text.split("\n").map((row, index) => [row.trim(), index + 1]));
  return Object.entries(packages).flatMap(([folder, { name, version }]) => {
    const installed = /.*node_modules\/(.+)/.exec(folder);
    if (!installed || !version) return [];
    const line = lines.get(`"${folder}": {`) ?? 1;
    return { ecosystem: "npm", name: name ?? installed[1], version, line };
  });
}
