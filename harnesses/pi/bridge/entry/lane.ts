// What pi-subagents loads into every lane. A foreground lane shares its root's process and
// environment, so being loaded through this file is the only sign that it is one.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { load } from "./root.ts";

export default (pi: ExtensionAPI) => load(pi, "lane");
