import { Table, Text } from "@mantine/core";
import type { ReactNode } from "react";

export interface Column<Row> {
  readonly title: string;
  cell(row: Row): ReactNode;
  readonly numeric?: boolean;
  /** Left out on a narrow screen. */
  readonly minor?: boolean;
}

interface DataTableProps<Row> {
  columns: readonly Column<Row>[];
  rows: readonly Row[];
  keyOf(row: Row): string;
  /** What to say when there are no rows. */
  empty?: string;
}

export function DataTable<Row>({ columns, rows, keyOf, empty }: DataTableProps<Row>) {
  if (rows.length === 0)
    return (
      <Text size="sm" c="dimmed">
        {empty}
      </Text>
    );
  const layout = ({ numeric, minor }: Column<Row>) =>
    ({ ta: numeric ? "right" : "left", visibleFrom: minor ? "sm" : undefined }) as const;
  return (
    <Table verticalSpacing="xs" horizontalSpacing="sm">
      <Table.Thead>
        <Table.Tr>
          {columns.map((column) => (
            <Table.Th key={column.title} {...layout(column)}>
              {column.title}
            </Table.Th>
          ))}
        </Table.Tr>
      </Table.Thead>
      <Table.Tbody>
        {rows.map((row) => (
          <Table.Tr key={keyOf(row)}>
            {columns.map((column) => (
              <Table.Td
                key={column.title}
                className={column.numeric ? undefined : "wraps"}
                {...layout(column)}
              >
                {column.cell(row)}
              </Table.Td>
            ))}
          </Table.Tr>
        ))}
      </Table.Tbody>
    </Table>
  );
}
