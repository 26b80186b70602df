// What the node builds its own sections from.
export { request, usePolled } from "./shell/api.js";
export { formatBytes, formatDuration, formatNumber, formatTime } from "./shell/format.js";
export { usePathParts } from "./shell/location.js";
export { mountDashboard } from "./shell/mount.js";
export { EmptyState, Fact, Facts, Form, Loaded, Page, Panel, Problem, StateBadge } from "./shell/parts.js";
export { Plot } from "./shell/plot.js";
export { TensorTable } from "./shell/tensor-table.js";
