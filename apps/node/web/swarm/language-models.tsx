import type { LanguageModelStatus } from "../../src/generation/status.js";
import { type Column, DataTable } from "../data-table.js";
import { Panel, StateBadge } from "../kit.js";

const COLUMNS: Column<LanguageModelStatus>[] = [
  { title: "Model", cell: ({ name }) => name },
  {
    title: "State",
    cell: ({ missing, layerCount }) =>
      missing ? (
        <StateBadge colour="red" label={`Missing layers ${missing}`} />
      ) : (
        <StateBadge colour="teal" label={`All ${layerCount} layers`} />
      ),
  },
  { title: "Served", minor: true, cell: ({ served }) => served },
  { title: "On this node", minor: true, cell: ({ own }) => own ?? "–" },
  { title: "Sessions", numeric: true, minor: true, cell: ({ cache }) => cache?.sessions ?? "–" },
];

export function LanguageModels({ models }: { models: readonly LanguageModelStatus[] }) {
  if (models.length === 0) return null;
  return (
    <Panel title="Language models" note="with their layers as --blocks takes them">
      <DataTable columns={COLUMNS} rows={models} keyOf={({ weights }) => weights} />
    </Panel>
  );
}
