// For the smoke load: a command that reports pi's tools and needs no model.
import { writeFileSync } from "node:fs";

export default (pi) =>
  pi.registerCommand("loop-pack-probe", {
    handler: async () => writeFileSync(process.env.LOOP_PACK_PROBE, JSON.stringify(pi.getActiveTools())),
  });
