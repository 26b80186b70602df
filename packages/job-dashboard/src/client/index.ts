export {
  isTerminal,
  JOB_STATUSES,
  type JobDetails,
  type JobEvent,
  type JobQuery,
  type JobStatus,
  type OutputFile,
  type OutputListing,
  type RuntimeEnv,
} from "../api.js";
export type { JobPolicy } from "../policy-keys.js";
export { type ClientOptions, type JobSubmission, JobSubmissionClient } from "./client.js";
export { defaultToken, tokenFromEnvironment } from "./token.js";
