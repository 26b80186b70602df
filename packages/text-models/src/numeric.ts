import { z } from "zod";

/** Triton's gRPC clients send integers as 64-bit ones. */
export const numeric = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (typeof value === "bigint" ? Number(value) : value), schema);
