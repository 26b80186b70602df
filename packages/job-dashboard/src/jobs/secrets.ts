import { POLICY_KEYS } from "../policy-keys.js";
import type { JobSpec } from "./job.js";

const MASK = "********";
/** Shorter values are hidden where they are defined, but would match innocent text elsewhere. */
const MIN_TRACKED_LENGTH = 6;

const SECRET_WORD =
  /(?:token|secret|password|passwd|passphrase|credentials?|apikey|(?:^|_)(?:key|keys|secrets|pass|pwd|pat|auth|authorization|dsn))(?:_|$)/;
const HARMLESS =
  /_(?:path|file|dir|mode|type|name|id|url|len|length|limit|count|size|sock|method)$|^pwd$|(?:^|_)(?:eos|bos|pad|unk|sep|cls|mask)_token|(?:sort|cache|primary|partition)_key/;
const URL_PASSWORD = /:\/\/[^\s/:@]*:([^\s/@]+)@|:\/\/([^\s/:@]{20,})@/g;

/** The jobs of a list have the same few names. */
const verdicts = new Map<string, boolean>();
const MAX_VERDICTS = 1000;
const MAX_REMEMBERED_LENGTH = 100;

function looksSecret(name: string): boolean {
  if (verdicts.size > MAX_VERDICTS) verdicts.clear();
  if (name.length > MAX_REMEMBERED_LENGTH) return hasSecretWord(name);
  if (!verdicts.has(name)) verdicts.set(name, hasSecretWord(name));
  return verdicts.get(name) as boolean;
}

function hasSecretWord(name: string): boolean {
  const words = name.replace(/([a-z])([A-Z])|[-. ]/g, "$1_$2").toLowerCase();
  // Whoever knows a webhook's URL can post to it.
  return /webhook(?:_url)?$/.test(words) || (SECRET_WORD.test(words) && !HARMLESS.test(words));
}

function secretNames({ policy }: JobSpec): (name: string) => boolean {
  return (name) => !!policy.secrets?.includes(name) || looksSecret(name);
}

/** The strings to hide wherever they occur, longest first. `env` is what the job's process really gets. */
export function secretsOf(spec: JobSpec, env: NodeJS.ProcessEnv = {}): string[] {
  const isSecret = secretNames(spec);
  const variables = [spec.runtimeEnv.env_vars ?? {}, env].flatMap((source) => Object.entries(source));
  const secrets = variables.filter(([name]) => isSecret(name)).map(([, value = ""]) => value.trim());
  if (spec.policy.webhook) secrets.push(spec.policy.webhook);
  const urls = JSON.stringify([spec.entrypoint, spec.runtimeEnv, spec.metadata, env]);
  for (const match of urls.includes("@") ? urls.matchAll(URL_PASSWORD) : [])
    secrets.push(match[1] ?? match[2]);
  return [...new Set(secrets)]
    .filter((secret) => secret.length >= MIN_TRACKED_LENGTH)
    .sort((a, b) => b.length - a.length);
}

const maskPassword = (url: string, password?: string) =>
  password ? url.replace(`:${password}@`, `:${MASK}@`) : url;

/** Returns a function that copies text or JSON data without the secrets of a job. */
export function createMask(spec: JobSpec): <Value>(value: Value) => Value {
  const isSecret = secretNames(spec);
  const secrets = secretsOf(spec);
  const mask = (value: unknown): unknown => {
    if (typeof value === "string") {
      const text = secrets.reduce((rest, secret) => rest.replaceAll(secret, MASK), value);
      return text.includes("@") ? text.replace(URL_PASSWORD, maskPassword) : text;
    }
    if (Array.isArray(value)) return value.map(mask);
    if (typeof value !== "object" || value === null) return value;
    const copy: Record<string, unknown> = { ...value };
    for (const name of Object.keys(copy)) {
      const hidden = typeof copy[name] === "string" && name !== POLICY_KEYS.secrets && isSecret(name);
      copy[name] = hidden ? MASK : mask(copy[name]);
    }
    return copy;
  };
  return mask as <Value>(value: Value) => Value;
}
