export { default } from "@pollen-ml/job-dashboard/web/vite";
