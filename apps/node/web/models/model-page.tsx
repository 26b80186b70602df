import { Grid, SimpleGrid } from "@mantine/core";
import type { TensorInfo } from "@pollen-ml/model-runtime";
import type { LoadSample, ModelReport } from "../../src/job/pages/api.js";
import { type Column, DataTable } from "../data-table.js";
import { formatDuration, formatNumber, Loaded, Page, Panel, Plot, usePolled } from "../kit.js";
import { modelPath } from "./link.js";
import { describeType, TrialPanel } from "./trial.js";

const PLOTS = [
  { label: "Requests a second", colour: "amber", format: formatNumber },
  { label: "Mean latency", colour: "blue", format: formatDuration },
  { label: "Mean batch size", colour: "teal", format: formatNumber },
] as const;

const OUTPUT_COLUMNS: Column<TensorInfo>[] = [
  { title: "Name", cell: ({ name }) => name },
  { title: "Type", cell: describeType },
];

function LoadPanel({ load }: { load: readonly LoadSample[] }) {
  return (
    <Panel title="Load" note="the last five minutes">
      <SimpleGrid cols={{ base: 1, sm: 3 }} spacing="lg">
        {PLOTS.map((plot, index) => (
          <Plot key={plot.label} {...plot} points={load.map(([at, ...values]) => [at, values[index]])} />
        ))}
      </SimpleGrid>
    </Panel>
  );
}

export function ModelPage({ name, version }: { name: string; version: string }) {
  const url = `pollen${modelPath(name, version)}`;
  const query = usePolled<ModelReport>(url);
  return (
    <Page title={name} note={query.data && `version ${version} · ${query.data.info.platform}`}>
      <Loaded query={query}>
        {({ info, load }) => (
          <>
            <LoadPanel load={load} />
            <Grid>
              <Grid.Col span={{ base: 12, md: 8 }} miw={0}>
                <TrialPanel url={url} inputs={info.inputs} />
              </Grid.Col>
              <Grid.Col span={{ base: 12, md: 4 }} miw={0}>
                <Panel title="Outputs" note="-1 is any size">
                  <DataTable columns={OUTPUT_COLUMNS} rows={info.outputs} keyOf={(output) => output.name} />
                </Panel>
              </Grid.Col>
            </Grid>
          </>
        )}
      </Loaded>
    </Page>
  );
}
