export interface Comparison {
  readonly name: string;
  readonly unit: string;
  readonly ours: number;
  readonly peer: number;
  /** The least ratio that meets the goal. Absent for a figure given only for context. */
  readonly target?: number;
  /** For times and sizes, where the ratio is the peer's figure over ours. */
  readonly lowerIsBetter?: boolean;
}

export function median(values: readonly number[]): number {
  return percentile(values, 50);
}

export function percentile(values: readonly number[], rank: number): number {
  return values.toSorted((a, b) => a - b)[
    Math.min(values.length - 1, Math.floor((values.length * rank) / 100))
  ];
}

export function formatFigure(value: number): string {
  return value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
}

/** Starts a Markdown table and returns the function that prints a row, so that results show as they come. */
export function comparisonTable(title: string, peerName: string): (row: Comparison) => void {
  console.log(`\n### ${title}\n\n| case | unit | Pollen | ${peerName} | ratio | target |\n|-|-|-|-|-|-|`);
  return ({ name, unit, ours, peer, target, lowerIsBetter }) => {
    const ratio = lowerIsBetter ? peer / ours : ours / peer;
    const verdict = target === undefined ? "" : `${target}${ratio >= target ? "" : ", missed"}`;
    console.log(
      `| ${[name, unit, formatFigure(ours), formatFigure(peer), ratio.toFixed(2), verdict].join(" | ")} |`,
    );
  };
}
