import type { NodeOptions } from "../cli/options.js";
import { formatBytes } from "../cli/progress.js";
import { callNode, findNode } from "../cli/running-node.js";
import { formatTable } from "../cli/table.js";
import { swarmParagraphs } from "../swarm/print.js";
import { type NodeStatus, STATUS_PATH } from "./report.js";

export async function printStatus(options: NodeOptions & { readonly json?: boolean }): Promise<void> {
  const node = findNode(options);
  const status = await callNode<NodeStatus>(node, STATUS_PATH);
  if (options.json) return console.log(JSON.stringify(status, null, 2));

  const { uptimeSeconds, threads, residentBytes, models } = status;
  console.log(`${node.url}: up ${uptimeSeconds} s, ${threads} threads, ${formatBytes(residentBytes)}\n`);
  const rows = models.map((model) => [
    model.name,
    model.version,
    model.state ?? "NOT LOADED",
    model.requests,
    model.failures,
    model.queued,
    model.meanLatencyMs?.toFixed(2),
    model.meanBatchSize?.toFixed(1),
  ]);
  console.log(
    formatTable(["MODEL", "VERSION", "STATE", "REQUESTS", "FAILED", "QUEUED", "MEAN MS", "MEAN BATCH"], rows),
  );
  for (const { name, reason } of models) if (reason) console.log(`\n${name}: ${reason}`);
  for (const { name, served, missing } of status.languageModels)
    console.log(`\n${name}: layers ${served} are served${missing && `, and ${missing} are missing`}`);
  for (const paragraph of swarmParagraphs(status)) console.log(`\n${paragraph}`);
}
