import { type ErrorCode, PollenError } from "@pollen-ml/core";

/** Everything that a `ModelClient` throws. Thrown as itself, with the code CANCELLED, for an aborted call. */
export class ModelClientError extends PollenError {
  override name = "ModelClientError";
}

/** An argument that the client refuses without asking the server. */
export class ClientValueError extends ModelClientError {
  override name = "ClientValueError";

  constructor(message: string, options?: ErrorOptions) {
    super("INVALID_ARGUMENT", message, options);
  }
}

export class InvalidUrlError extends ClientValueError {
  override name = "InvalidUrlError";
}

export class ClientTimeoutError extends ModelClientError {
  override name = "ClientTimeoutError";

  constructor(message: string) {
    super("DEADLINE_EXCEEDED", message);
  }
}

/** The wait ended with the server ready, but not the model or that version of it. */
export class ModelUnavailableError extends ClientTimeoutError {
  override name = "ModelUnavailableError";
}

export class ClientClosedError extends ModelClientError {
  override name = "ClientClosedError";

  constructor() {
    super("CANCELLED", "the client is closed");
  }
}

export class ModelDoesntSupportBatchingError extends ModelClientError {
  override name = "ModelDoesntSupportBatchingError";

  constructor(modelName: string) {
    super("FAILED_PRECONDITION", `model '${modelName}' has no batch axis; use inferSample`);
  }
}

/** The server refused or failed the call, or its answer could not be read. */
export class InferenceServerError extends ModelClientError {
  override name = "InferenceServerError";
  /** The HTTP or gRPC status, where the server gave one. */
  readonly status: number | undefined;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions & { status?: number }) {
    super(code, message, options);
    this.status = options?.status;
  }
}

const TRANSIENT_CAUSES =
  /^(ECONN|ENOTFOUND|EAI_AGAIN|EHOST|ENET|EPIPE|ETIMEDOUT|UND_ERR_(SOCKET|CONNECT_TIMEOUT)|ERR_HTTP2_(STREAM|SESSION|GOAWAY))/;

/** No answer came: the connection could not be made, or broke. */
export class ConnectionError extends ModelClientError {
  override name = "ConnectionError";
  /** False where trying again cannot help, such as for a bad certificate or the other protocol's port. */
  readonly transient: boolean;

  constructor(
    url: string,
    cause: NodeJS.ErrnoException,
    transient = TRANSIENT_CAUSES.test(cause.code ?? ""),
  ) {
    super("UNAVAILABLE", `no answer from ${url}: ${cause.message.trim() || cause.code}`, { cause });
    this.transient = transient;
  }
}
