export type { Backend, BackendContext } from "./engines.js";
export { ModelRepository, type RepositoryOptions } from "./repository.js";
export { RepositoryWatcher, type WatchOptions } from "./watcher.js";
