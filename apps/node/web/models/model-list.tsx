import { Anchor, Paper, Text } from "@mantine/core";
import { Link } from "wouter";
import type { NodeStatus } from "../../src/status/report.js";
import { type Column, DataTable } from "../data-table.js";
import {
  EmptyState,
  formatBytes,
  formatDuration,
  formatNumber,
  Loaded,
  Page,
  StateBadge,
  usePathParts,
} from "../kit.js";
import { useNodeStatus } from "../status.js";
import { modelPath } from "./link.js";
import { ModelPage } from "./model-page.js";

type Entry = NodeStatus["models"][number];

const STATES = {
  READY: { colour: "teal", label: "Ready" },
  LOADING: { colour: "orange", label: "Loading" },
  UNAVAILABLE: { colour: "red", label: "Unavailable" },
};
const NOT_LOADED = { colour: "gray", label: "Not loaded" };

const figure = (value: number | undefined, format = formatNumber) =>
  value === undefined ? "–" : format(value);

function ModelName({ name, version, reason }: Entry) {
  return (
    <>
      {version ? (
        <Anchor component={Link} href={modelPath(name, version)} size="sm" fw={600}>
          {name}
        </Anchor>
      ) : (
        <Text size="sm" fw={600}>
          {name}
        </Text>
      )}
      <Text size="xs" c="dimmed">
        {version ? `version ${version}` : reason}
      </Text>
    </>
  );
}

const COLUMNS: Column<Entry>[] = [
  { title: "Model", cell: ModelName },
  { title: "State", cell: ({ state }) => <StateBadge {...(state ? STATES[state] : NOT_LOADED)} /> },
  { title: "Requests", numeric: true, cell: ({ requests }) => figure(requests) },
  { title: "Failed", numeric: true, minor: true, cell: ({ failures }) => figure(failures) },
  { title: "Queued", numeric: true, minor: true, cell: ({ queued }) => figure(queued) },
  {
    title: "Mean latency",
    numeric: true,
    minor: true,
    cell: ({ meanLatencyMs }) => figure(meanLatencyMs || undefined, formatDuration),
  },
  {
    title: "Mean batch",
    numeric: true,
    minor: true,
    cell: ({ meanBatchSize }) => figure(meanBatchSize || undefined),
  },
];

function ModelList() {
  const query = useNodeStatus();
  const { data } = query;
  const note =
    data &&
    `${data.threads} threads · ${formatBytes(data.residentBytes)} in use · up ${formatDuration(1000 * data.uptimeSeconds)}`;
  return (
    <Page title="Models" note={note}>
      <Loaded query={query}>
        {({ models }) =>
          models.length > 0 ? (
            <Paper withBorder>
              <DataTable
                columns={COLUMNS}
                rows={models}
                keyOf={({ name, version }) => `${name}/${version}`}
              />
            </Paper>
          ) : (
            <EmptyState title="No models" command="pollen serve sentence-transformers/all-MiniLM-L6-v2">
              Start the node with a hub id, an ONNX file or a Triton repository, or join a swarm that serves
              some.
            </EmptyState>
          )
        }
      </Loaded>
    </Page>
  );
}

export function ModelsSection() {
  const [name, version] = usePathParts();
  return version ? <ModelPage key={`${name}/${version}`} name={name} version={version} /> : <ModelList />;
}
