export { default } from "../../packages/job-dashboard/vite.config.js";
