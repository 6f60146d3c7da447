// Loaded into npm while it resolves packages. An npm with no `allow-remote` setting would fetch any URL that a package depends on.
"use strict";
const fs = require("fs");
const { createRequire } = require("module");

const program = fs.realpathSync(process.argv[1] ?? ".");
if (program.endsWith("npm-cli.js")) {
  const load = createRequire(program);
  const [pacote, readSpec] = [load("pacote"), load("npm-package-arg")];
  const fetchManifest = pacote.manifest;
  pacote.manifest = async (spec, options) => {
    const { type, raw } = readSpec(spec, options?.where);
    if (type === "remote" || type === "git") {
      throw Object.assign(new Error(`refused to fetch ${raw}`), { code: "EALLOWREMOTE" });
    }
    return fetchManifest(spec, options);
  };
}
