import { Badge, Group, Stack, Text } from "@mantine/core";
import type { TensorPreview } from "../../src/api.js";

/** A tensor's type, its shape and its first values. */
export function TensorTable({ name, dtype, shape, rows }: TensorPreview) {
  const hasMoreColumns = rows[0]?.length < (shape.at(-1) ?? 1);
  const hasMoreRows =
    rows.length > 0 && rows.length < shape.slice(0, -1).reduce((count, size) => count * size, 1);
  const width = Math.max(0, ...rows.flat().map((cell) => cell.length));
  const lines = rows.map((row) =>
    [...row.map((cell) => cell.padStart(Math.min(width, 12))), hasMoreColumns ? "…" : ""].join("  "),
  );
  return (
    <Stack gap={4}>
      <Group gap="xs">
        <Text size="sm" fw={600} className="wraps">
          {name}
        </Text>
        <Badge variant="default" tt="none">
          {dtype} [{shape.join(", ")}]
        </Badge>
      </Group>
      {rows.length > 0 && (
        <pre className="listing">
          {[...lines, ...(hasMoreRows ? ["⋮".padStart(Math.min(width, 12))] : [])].join("\n")}
        </pre>
      )}
    </Stack>
  );
}
