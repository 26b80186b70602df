import type { AbortOptions, PeerId } from "@libp2p/interface";
import { type LengthPrefixedStream, lpStream } from "@libp2p/utils";
import { PollenError } from "@pollen-ml/core";
import { clockSkew, clockSkewError, JoinError, MEMBER_SKEW_SECONDS } from "../errors.js";
import type { EncrypterFactory } from "../network/encryption.js";
import type { Membership, Standing } from "./membership.js";

/** The dialler's first message. The secret goes only to the founder. */
interface Hello extends Standing {
  readonly secret?: string;
  readonly time: number;
}

interface Refusal {
  readonly refused: string;
  /** By how many seconds the dialler's clock is ahead, if that is the reason. */
  readonly skew?: number;
}

/** A stranger's hello is all that is ever read from it. */
const MAX_HELLO_BYTES = 8 * 1024;
const MAX_STANDING_BYTES = 2 * 2 ** 20;
const MAX_REASON_CHARACTERS = 200;
/** Time for a refusal to be read, as the reset that follows could overtake it. */
const REFUSAL_LINGER_MS = 1000;

/** One member may be this far ahead of the founder and another as far behind. */
const FOUNDER_SKEW_SECONDS = MEMBER_SKEW_SECONDS / 2;

const seconds = () => Date.now() / 1000;

function send(
  wire: LengthPrefixedStream,
  message: Hello | Standing | Refusal,
  options?: AbortOptions,
): Promise<void> {
  return wire.write(Buffer.from(JSON.stringify(message)), options);
}

async function receive<T>(wire: LengthPrefixedStream, options?: AbortOptions): Promise<T> {
  return { ...JSON.parse(new TextDecoder().decode((await wire.read(options)).subarray())) };
}

/**
 * Checks membership between a connection's encryption and its multiplexer. A stranger therefore never gets
 * a stream, and no protocol (identify, ping, kad-dht, relay, RPC) needs a check of its own. Relayed
 * connections are encrypted end to end, so they pass through here too.
 */
export class Gate {
  readonly membership: Membership;
  /** The founder's answer to the last attempt, if it was no. libp2p passes on only an error's text. */
  founderRefusal?: JoinError;

  constructor(membership: Membership) {
    this.membership = membership;
  }

  readonly guard = (createEncrypter: EncrypterFactory): EncrypterFactory => {
    return (components) => {
      const encrypter = createEncrypter(components);
      return {
        // Under its own name, so that open peers and private ones find out at once that they do not match.
        protocol: `/pollen/swarm/1.0.0${encrypter.protocol}`,
        secureInbound: async (connection, options) => {
          const startedAt = seconds();
          const secured = await encrypter.secureInbound(connection, options);
          const greeting = lpStream(secured.connection, { maxDataLength: MAX_HELLO_BYTES });
          const hello = await receive<Hello>(greeting, options);
          const wire = lpStream(greeting.unwrap(), { maxDataLength: MAX_STANDING_BYTES });
          await this.#answer(wire, secured.remotePeer, hello, startedAt, options);
          wire.unwrap();
          return secured;
        },
        secureOutbound: async (connection, options) => {
          const secured = await encrypter.secureOutbound(connection, options);
          const wire = lpStream(secured.connection, { maxDataLength: MAX_STANDING_BYTES });
          await this.#ask(wire, secured.remotePeer, options);
          wire.unwrap();
          return secured;
        },
      };
    };
  };

  async #ask(wire: LengthPrefixedStream, remote: PeerId, options?: AbortOptions): Promise<void> {
    const { state, invite } = this.membership;
    const peerId = remote.toString();
    const toFounder = peerId === state.founderId;
    const secret = toFounder ? invite?.secret : undefined;
    await send(
      wire,
      { swarmId: state.swarmId, certificate: state.certificate, secret, time: seconds() },
      options,
    );

    const answer = await receive<Standing | Refusal>(wire, options);
    if ("refused" in answer) {
      const error =
        typeof answer.skew === "number"
          ? clockSkewError(answer.skew, FOUNDER_SKEW_SECONDS)
          : new JoinError("refused", String(answer.refused).slice(0, MAX_REASON_CHARACTERS));
      if (toFounder) this.founderRefusal = error;
      throw error;
    }
    await this.#require(remote, answer);
    if (toFounder) this.founderRefusal = undefined;
    await send(wire, await this.membership.standingFor(peerId), options);
  }

  async #answer(
    wire: LengthPrefixedStream,
    remote: PeerId,
    hello: Hello,
    startedAt: number,
    options?: AbortOptions,
  ) {
    const refusal = await this.#judge(remote, hello, startedAt);
    if (refusal) {
      await send(wire, refusal, options);
      await wire.read({ signal: AbortSignal.timeout(REFUSAL_LINGER_MS) }).catch(() => {});
      throw new JoinError("refused", refusal.refused);
    }
    await send(wire, await this.membership.standingFor(remote.toString()), options);
    await this.#require(remote, await receive(wire, options));
  }

  async #judge(remote: PeerId, hello: Hello, startedAt: number): Promise<Refusal | undefined> {
    const { founder, state } = this.membership;
    const objection = await this.membership.review(remote, hello);
    if (objection === undefined) return undefined;
    if (!founder || typeof hello.secret !== "string" || hello.swarmId !== state.swarmId)
      return { refused: objection };

    const peerId = remote.toString();
    const refused = founder.objectionTo(peerId, hello.secret);
    if (refused) return { refused };
    const skew = clockSkew(hello.time, startedAt, seconds(), FOUNDER_SKEW_SECONDS);
    if (skew !== undefined) return { refused: "clock skew", skew: -skew };
    founder.admit(peerId, hello.secret);
    return undefined;
  }

  async #require(remote: PeerId, standing: Standing): Promise<void> {
    const objection = await this.membership.review(remote, standing);
    if (objection) throw new PollenError("PERMISSION_DENIED", `${remote} is not a member: ${objection}`);
  }
}
