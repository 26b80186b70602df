import { Group, Text, useComputedColorScheme } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { useEffect, useState } from "react";
import uPlot from "uplot";

const HEIGHT = 140;
const COLOURS = { amber: "#f08c00", blue: "#339af0", teal: "#12b886" };

interface PlotProps {
  label: string;
  colour: keyof typeof COLOURS;
  /** Times in milliseconds since the epoch. A null value is a gap. */
  points: readonly (readonly [at: number, value: number | null])[];
  /** Must keep its identity between renders. */
  format(value: number): string;
}

const clock = (seconds: number) =>
  new Date(1000 * seconds).toLocaleTimeString(undefined, { hourCycle: "h23" });

/** One value over time. The heading shows the latest value, or the one under the pointer. */
export function Plot({ label, colour, points, format }: PlotProps) {
  const { ref, width } = useElementSize();
  const isDark = useComputedColorScheme() === "dark";
  const [plot, setPlot] = useState<uPlot>();
  const [hovered, setHovered] = useState<number | null>();
  const [element, setElement] = useState<HTMLDivElement | null>(null);

  useEffect(() => {
    if (!element) return;
    const grid = { stroke: isDark ? "#ffffff14" : "#00000012", width: 1 };
    const axis = {
      stroke: isDark ? "#a3a3a3" : "#5f666d",
      grid,
      ticks: { show: false },
      font: "11px system-ui",
    };
    const options: uPlot.Options = {
      width: 0,
      height: HEIGHT,
      padding: [8, 24, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false } },
      scales: { y: { range: (_plot, _min, max) => [0, 1.1 * max || 1] } },
      axes: [
        {
          ...axis,
          size: 24,
          space: 80,
          incrs: [1, 5, 15, 30, 60, 300, 900, 3600, 21_600, 86_400],
          values: (_plot, ticks) => ticks.map(clock),
        },
        { ...axis, size: 58, values: (_plot, ticks) => ticks.map(format) },
      ],
      series: [
        {},
        {
          stroke: COLOURS[colour],
          fill: `${COLOURS[colour]}22`,
          width: 2,
          points: { show: false, filter: lonePoints, size: 5 },
        },
      ],
      hooks: { setCursor: [({ cursor }) => setHovered(cursor.idx)] },
    };
    const created = new uPlot(options, [[], []], element);
    setPlot(created);
    return () => created.destroy();
  }, [element, colour, format, isDark]);
  useEffect(() => plot?.setSize({ width, height: HEIGHT }), [plot, width]);
  useEffect(
    () => plot?.setData([points.map(([at]) => at / 1000), points.map(([, value]) => value)]),
    [plot, points],
  );

  const shown = (points[hovered ?? -1] ?? points.findLast(([, value]) => value !== null))?.[1];
  return (
    <figure ref={ref} className="plot" aria-label={label}>
      <Group component="figcaption" justify="space-between">
        <Text size="sm" c="dimmed">
          {label}
        </Text>
        <Text size="sm" fw={600}>
          {typeof shown === "number" ? format(shown) : "–"}
        </Text>
      </Group>
      <div ref={setElement} style={{ height: HEIGHT }} />
    </figure>
  );
}

/** A value between two gaps has no line, so it gets a dot. */
function lonePoints({ data: [, values] }: uPlot): number[] {
  const has = (index: number) => typeof values[index] === "number";
  return Array.from(values, (_, index) => index).filter(
    (index) => has(index) && !has(index - 1) && !has(index + 1),
  );
}
