import { SingleBar } from "cli-progress";

export interface Progress {
  update(done: number, total: number): void;
  stop(): void;
}

export function formatBytes(bytes: number): string {
  return `${(bytes / 1e6).toFixed(1)} MB`;
}

/** A bar on stderr, drawn from the first update on. It shows nothing when stderr is not a terminal. */
export function progressBar(label: string, formatAmount: (amount: number) => string = String): Progress {
  const bar = new SingleBar({
    format: "{label} [{bar}] {percentage}%  {amounts}",
    barsize: 24,
    clearOnComplete: true,
    linewrap: true,
  });
  let started = false;
  return {
    update(done, total) {
      const payload = { label, amounts: `${formatAmount(done)} of ${formatAmount(total)}` };
      if (!started) bar.start(total, done, payload);
      started = true;
      bar.setTotal(total);
      bar.update(done, payload);
    },
    stop: () => bar.stop(),
  };
}
