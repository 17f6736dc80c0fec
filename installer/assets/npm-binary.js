// Finds this machine's binary, which npm installs as an optional dependency.

module.exports = function binary() {
  const name = `loop-pack-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/bin/loop-pack`);
  } catch {
    throw new Error(
      name in require("./package.json").optionalDependencies
        ? `the package ${name} is missing: install loop-pack again, without --omit=optional`
        : "loop-pack runs only on Linux and macOS, on x64 and arm64",
    );
  }
};
