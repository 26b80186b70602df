import fc from "fast-check";

// A fixed seed makes a property failure replay. SEED=n explores other inputs.
fc.configureGlobal({ seed: Number(process.env.SEED ?? 1) });
