export { ModelRepository, type RepositoryOptions } from "./repository.js";
