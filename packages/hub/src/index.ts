export { withLock } from "./lock.js";
export { isModelId, type ModelId, parseModelId } from "./model-id.js";
export { downloadFile, openRepository, type Repository } from "./repository.js";
export { type DownloadProgress, type HubOptions, hubHome } from "./settings.js";
