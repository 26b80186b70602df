export {
  isTerminal,
  JOB_STATUSES,
  type JobDetails,
  type JobEvent,
  type JobQuery,
  type JobStatus,
  type PollenJobDetails,
  type QueueSummary,
  type RuntimeEnv,
  type SubmitRequest,
  type TensorPreview,
} from "./api.js";
export { type ClientOptions, type JobSubmission, JobSubmissionClient } from "./client/client.js";
export { tokenFromEnvironment } from "./client/token.js";
export { JobManager } from "./jobs/manager.js";
export type { JobManagerOptions, LocalOptions, RayOptions, Retention } from "./jobs/options.js";
export { previewTensor } from "./outputs/corner.js";
export type { JobPolicy } from "./policy-keys.js";
export { type JobDashboardOptions, jobDashboard, SERVER_OPTIONS } from "./server/plugin.js";
