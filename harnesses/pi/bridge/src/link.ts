import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Shim } from "../../../bridges/client/shim.ts";
import type { Display } from "./display.ts";

/** What the parts of the bridge share for the length of one pi session. */
export interface Link {
  pi: ExtensionAPI;
  ctx: ExtensionContext;
  shim: Shim;
  display: Display;
}
