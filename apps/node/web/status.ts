import { type NodeStatus, STATUS_PATH } from "../src/status/report.js";
import { usePolled } from "./kit.js";

/** Relative, so that the page also works under a proxy's prefix. */
export const relative = (path: string) => `.${path}`;

export const useNodeStatus = () => usePolled<NodeStatus>(relative(STATUS_PATH));
