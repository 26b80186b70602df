// For an application that builds the page with sections of its own.
export { request, usePolled } from "./shell/api.js";
export type { Section } from "./shell/app.js";
export { formatBytes, formatDuration, formatNumber } from "./shell/format.js";
export { mountDashboard } from "./shell/mount.js";
export { EmptyState, Fact, Facts, Loaded, Page, Panel, Problem } from "./shell/parts.js";
export { Plot } from "./shell/plot.js";
export { TensorTable } from "./shell/tensor-table.js";
