import { processes } from "./process-table.js";
import type { Launch, Report } from "./protocol.js";
import { recorders, supervise } from "./supervise.js";
import { SAMPLE_INTERVAL_MS } from "./usage.js";

// This process ends by itself once the node has disconnected and the last job is over.
process.title = "pollen-job-supervisor";

process.on("message", (launch: Launch) => {
  void supervise(launch, (state) => {
    // If the node has gone, its successor reads the state file.
    process.send?.({ stateFile: launch.stateFile, state } satisfies Report, () => {});
  });
});

setInterval(() => {
  if (recorders.size === 0) return;
  const table = processes.all();
  for (const recorder of recorders) recorder.observe(table);
}, SAMPLE_INTERVAL_MS).unref();
