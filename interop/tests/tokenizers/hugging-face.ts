import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type EncodeOptions, type Encoding, type Input, Tokenizer } from "@pollen-ml/tokenizers";
import { python } from "../../support/python.js";

/** Calls a function of `hugging_face.py`. */
export function askHuggingFace(action: string, ...parameters: unknown[]) {
  const answer = execFileSync(python("tokenizers"), [join(import.meta.dirname, "hugging_face.py")], {
    input: JSON.stringify({ action, arguments: parameters }),
    stdio: "pipe",
    maxBuffer: 2 ** 29,
  });
  return JSON.parse(answer.toString());
}

export interface Job extends Pick<EncodeOptions, "addSpecialTokens" | "encodeSpecialTokens"> {
  readonly definition: string;
  readonly inputs: readonly Input[];
  /** Fields that upstream is known to get wrong for this job. */
  readonly ignoring?: readonly string[];
}

export interface Verdict {
  /** How many inputs Hugging Face could encode. */
  compared: number;
  differences: string[];
}

function describe(tokenizer: Tokenizer, input: Input, job: Job) {
  const encoding = tokenizer.encode(input, { ...job, offsets: "codePoints" });
  const fields = (each: Encoding) => ({ ...each.toJSON(), overflowing: undefined });
  return {
    ...fields(encoding),
    overflowing: encoding.overflowing.map(fields),
    decoded: [true, false].map((skipSpecialTokens) => tokenizer.decode(encoding.ids, { skipSpecialTokens })),
    fastIds: [...tokenizer.encodeIds(input, job)],
  };
}

/** The path to the first place where two values differ, and a little of each from there on. */
function firstDifference(ours, theirs, ignoring: readonly string[], path = ""): string | undefined {
  if (isDeepStrictEqual(ours, theirs)) return undefined;
  if (typeof theirs === "object" && !Array.isArray(theirs)) {
    const names = Object.keys(theirs).filter(
      (name) => !ignoring.includes(name) && !ignoring.includes(`${path}.${name}`),
    );
    return names
      .map((name) => firstDifference(ours?.[name], theirs[name], ignoring, `${path}.${name}`))
      .find(Boolean);
  }
  if (path === ".overflowing" && ours.length === theirs.length) {
    return theirs.map((window, index) => firstDifference(ours[index], window, ignoring, path)).find(Boolean);
  }
  let at = 0;
  while (isDeepStrictEqual(ours[at], theirs[at])) at++;
  const show = (list) => JSON.stringify(list.slice(Math.max(0, at - 2), at + 4)).slice(0, 300);
  return `${path}[${at}]: ours ${show(ours)}, theirs ${show(theirs)}`;
}

function judge(tokenizer: Tokenizer, input: Input, job: Job, theirs): string | undefined {
  let ours: ReturnType<typeof describe>;
  try {
    ours = describe(tokenizer, input, job);
  } catch (error) {
    return theirs.error ? undefined : `we threw ${error}`;
  }
  if (theirs.error) return theirs.panicked ? undefined : `they refused it: ${theirs.error}`;
  return firstDifference(ours, { ...theirs, fastIds: theirs.ids }, job.ignoring ?? []);
}

/** Encodes and decodes every input with both libraries, and compares every field. */
export function compareWithHuggingFace(jobs: readonly Job[]): Verdict {
  const verdict: Verdict = { compared: 0, differences: [] };
  const answers = askHuggingFace("encode", jobs);
  for (const [index, job] of jobs.entries()) {
    const name = job.definition.length < 20_000 ? job.definition.replace(/"vocab".*/s, "") : "";
    if (answers[index].error) {
      verdict.differences.push(`they could not load ${name}: ${answers[index].error}`);
      continue;
    }
    const tokenizer = Tokenizer.fromJSON(job.definition);
    for (const [place, input] of job.inputs.entries()) {
      const difference = judge(tokenizer, input, job, answers[index][place]);
      if (!answers[index][place].error) verdict.compared++;
      if (!difference) continue;
      verdict.differences.push(
        `${difference} for ${JSON.stringify(input).slice(0, 400)} in job ${index} ${name}`,
      );
      break;
    }
  }
  return verdict;
}
