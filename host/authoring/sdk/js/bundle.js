// How the build bundles an agent with its npm packages. It runs in the project's folder.

/** A component imports all that its code names, so host.js loses what the world lacks. */
const onlyWhatIsAsked = {
  name: "triumvir",
  transform: {
    filter: { id: /[\\/]sdk[\\/]host\.js$/ },
    /**
     * @this {{ fs: { readFile(path: string, options: object): Promise<string> } }}
     * @param {string} code
     */
    async handler(code) {
      const world = await this.fs.readFile("wit/world.wit", { encoding: "utf8" });
      return code.replace(/^export \* as (\w+) from "(triumvir:.+)";/gm, (line, name, id) =>
        world.includes(`import ${id};`) ? line : `export const ${name} = unasked("${name}");`,
      );
    },
  },
};

export default {
  external: [/^triumvir:/],
  moduleTypes: { ".md": "text" },
  plugins: [onlyWhatIsAsked],
};
