import { createHash } from "node:crypto";
import type { ModelInfo } from "@pollen-ml/model-runtime";
import { isDType } from "@pollen-ml/tensor-serialization";
import { z } from "zod";

/** A model as a peer announces it. */
export interface Offer {
  /** A digest of its weights, or of whatever else decides its answers. */
  readonly fingerprint: string;
  /** Its `ModelInfo` in JSON. Fields that this release does not know are passed on. */
  readonly info: string;
}

/** All that a peer serves. A later `issuedAt` replaces an earlier one. */
export interface Announcement {
  readonly issuedAt: number;
  readonly offers: readonly Offer[];
}

/** Under this DHT key, each model that anyone serves has its id as a subkey. */
export const CATALOGUE_KEY = "pollen.models";
/** hivemind's expiry. A record is renewed three times as often, so that one renewal can be lost. */
export const OFFER_TTL_SECONDS = 60;
export const RENEWAL_SECONDS = 20;
export const MAX_OFFERS_PER_PEER = 256;
const MAX_INFO_CHARACTERS = 65_536;

/** Under this DHT key, each peer that serves the model has a signed `Offer`. */
export function replicasKey(id: string): string {
  return `${CATALOGUE_KEY}/${id}`;
}

/** Peers whose offers have the same id are replicas of each other. */
export function modelId({ fingerprint, info }: Offer): string {
  return createHash("sha256").update(`${fingerprint}\n${info}`).digest("hex").slice(0, 32);
}

const printable = z.string().regex(/^\P{Cc}{1,256}$/u);
const tensors = z.array(
  z.looseObject({ name: printable, dtype: z.string().refine(isDType), shape: z.array(z.int().min(-1)) }),
);
const Info = z.looseObject({
  name: printable,
  version: printable,
  platform: printable,
  inputs: tensors,
  outputs: tensors,
  maxBatchSize: z.int32().nonnegative(),
});
const OfferFields = z.object({ fingerprint: printable, info: z.string().max(MAX_INFO_CHARACTERS) });
export const AnnouncementFields = z.object({
  issuedAt: z.number(),
  offers: z.array(z.unknown()).max(MAX_OFFERS_PER_PEER),
});

/** Anything may be announced, so a malformed offer is passed over. */
export function readOffer(value: unknown): { id: string; info: ModelInfo } | undefined {
  try {
    const offer = OfferFields.parse(value);
    return { id: modelId(offer), info: Info.parse(JSON.parse(offer.info)) as ModelInfo };
  } catch {
    return undefined;
  }
}
