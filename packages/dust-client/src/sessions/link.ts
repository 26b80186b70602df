import { PassThrough } from "node:stream";
import { ERROR_CODES, PollenError } from "@pollen-ml/core";
import type { InferRequest, InferResponse, Tensors } from "@pollen-ml/model-runtime";
import { RemoteError } from "@pollen-ml/p2p-rpc";
import type { InferReply } from "../native/service.js";
import { PollenSessions } from "./service.js";
import type { Span } from "./spans.js";

/** The stream that carries one sequence to a peer's span. */
export class Link {
  readonly #model: string;
  readonly #calls = new PassThrough({ objectMode: true });
  readonly #lifetime = new AbortController();
  readonly #replies: AsyncIterator<InferReply>;

  constructor({ peer, peerId, id }: NonNullable<Span["remote"]>) {
    this.#model = id;
    const { signal } = this.#lifetime;
    this.#replies = PollenSessions.getStub(peer, peerId).rpc_session(this.#calls, { signal });
  }

  /** Once it is not, the peer has dropped the sequence. */
  get isOpen(): boolean {
    return !this.#lifetime.signal.aborted;
  }

  /** With `followUp`, the step has a ticket, and these are its inputs. */
  async step(request: InferRequest, followUp?: Promise<Tensors>): Promise<InferResponse> {
    const { signal } = request;
    const abandon = () => this.close(signal?.reason);
    const send = (message: InferRequest) =>
      this.isOpen && this.#calls.write({ model: this.#model, request: message });
    signal?.addEventListener("abort", abandon);
    send(request);
    const followed = followUp?.then(
      (inputs) => send({ inputs }),
      () => send({ inputs: {} }),
    );
    const [{ response }] = await Promise.all([this.#nextReply(), followed]).finally(() =>
      signal?.removeEventListener("abort", abandon),
    );
    const { error, error_code } = response.parameters ?? {};
    if (error === undefined) return response;
    throw new RemoteError(ERROR_CODES.find((code) => code === error_code) ?? "INTERNAL", String(error));
  }

  close(reason?: unknown): void {
    this.#lifetime.abort(reason);
    this.#calls.end();
    this.#replies.return?.().catch(() => {});
  }

  async #nextReply(): Promise<InferReply> {
    try {
      const { done, value } = await this.#replies.next();
      if (done) throw new PollenError("UNAVAILABLE", "the peer ended the session");
      return value;
    } catch (error) {
      this.close();
      throw error;
    }
  }
}
