// The jobs page is published only built, so these pages are bundled with its source.
export * from "../../../packages/job-dashboard/web/index.js";
