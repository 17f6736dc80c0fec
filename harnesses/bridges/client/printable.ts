import { stripVTControlCharacters } from "node:util";

/** A watcher's output must not be able to drive the terminal. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, "");
}
