/** Reports the first output at once, and after that the latest output of each interval. */
export class Throttle {
  readonly #report: (at: number) => void;
  #everyMs: number | undefined;
  #unreported: number | undefined;
  #interval: NodeJS.Timeout | undefined;

  constructor(report: (at: number) => void) {
    this.#report = report;
  }

  every(ms: number): void {
    // Node fires a longer timer at once.
    this.#everyMs = Math.min(ms, 2 ** 31 - 1);
  }

  note(): void {
    this.#unreported = Date.now();
    if (!this.#interval) this.#flush();
  }

  reset(): void {
    clearTimeout(this.#interval);
    this.#interval = this.#unreported = this.#everyMs = undefined;
  }

  #flush(): void {
    this.#interval = undefined;
    if (this.#unreported === undefined || this.#everyMs === undefined) return;
    this.#report(this.#unreported);
    this.#unreported = undefined;
    this.#interval = setTimeout(() => this.#flush(), this.#everyMs);
  }
}
