// For the smoke load: a command that reports pi's tools and needs no model.
import { writeFileSync } from "node:fs";

export default (pi) => {
  const registered = [];
  const look = () =>
    registered.push(...pi.getAllTools().map(({ name, sourceInfo }) => [name, sourceInfo?.path ?? ""]));
  // pi shows one tool of each name. This runs before the pack has added any that could hide another.
  pi.on("session_start", () => void look());
  pi.registerCommand("loop-pack-probe", {
    handler: async () => {
      look();
      writeFileSync(process.env.LOOP_PACK_PROBE, JSON.stringify({ active: pi.getActiveTools(), registered }));
    },
  });
};
