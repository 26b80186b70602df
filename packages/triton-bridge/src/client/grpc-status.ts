import type { ClientHttp2Stream, IncomingHttpHeaders } from "node:http2";
import { unescape as percentDecode } from "node:querystring";
import { codeOfHttpStatus } from "@pollen-ml/core";
import { codeOfGrpcStatus } from "../protocol/status.js";
import type { Endpoint } from "./endpoint.js";
import { ConnectionError, InferenceServerError } from "./errors.js";

/** How a gRPC call ended. Read it once the stream has closed. */
export class GrpcStatus {
  /** Headers and trailers. A call that fails at once has its status in the headers. */
  readonly #fields: IncomingHttpHeaders = {};
  #error: Error | undefined;

  constructor(stream: ClientHttp2Stream) {
    const keep = (fields: IncomingHttpHeaders) => Object.assign(this.#fields, fields);
    stream.on("response", keep).on("trailers", keep);
    stream.on("error", (error) => {
      this.#error = error;
    });
  }

  /** Undefined if the call succeeded. */
  failure({ url }: Endpoint): Error | undefined {
    const status = Number(this.#fields["grpc-status"]);
    if (status === 0) return undefined;
    if (status > 0) {
      const message = percentDecode(String(this.#fields["grpc-message"] ?? `gRPC status ${status}`));
      return new InferenceServerError(codeOfGrpcStatus(status), message, { status });
    }
    const httpStatus = Number(this.#fields[":status"] ?? 200);
    if (httpStatus !== 200)
      return new InferenceServerError(codeOfHttpStatus(httpStatus), `HTTP ${httpStatus} from ${url}`);
    if (this.#error) return new ConnectionError(url, (this.#error.cause ?? this.#error) as Error);
    return new ConnectionError(url, new Error("the call ended without a status"), true);
  }
}
