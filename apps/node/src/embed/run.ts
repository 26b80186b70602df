import { createHash } from "node:crypto";
import { existsSync, realpathSync, statSync } from "node:fs";
import { join, parse } from "node:path";
import { invalidArgument, PollenError } from "@pollen-ml/core";
import { withLock } from "@pollen-ml/hub";
import { type Embeddings, embed } from "@pollen-ml/text-models";
import { type Progress, progressBar } from "../cli/progress.js";
import type { EmbedOptions } from "../commands/embed.js";
import { localEmbedder, remoteEmbedder } from "./embedder.js";
import { outputFormat, VectorFile } from "./output.js";
import { readRecords, type TextRecord } from "./records.js";

type EmbedTexts = (texts: string[]) => Promise<Embeddings>;

/** Enough texts to sort into even batches, and few enough to lose little when killed. */
const REQUEST_TEXTS = 512;
const REQUEST_CHARACTERS = 2 ** 20;
const PROBE_TEXT = "The same model gives this sentence the same vector.";
const LOG_INTERVAL_MS = 10_000;

const notify = (message: string): void => console.error(message);

export async function runEmbed(model: string, input: string, options: EmbedOptions): Promise<void> {
  const output = chooseOutput(input, options);
  // A first pass finds any bad record before the hours of work that it would have cut short.
  const survey = await surveyInput(input, options);

  const stopping = new AbortController();
  const { signal } = stopping;
  const interrupt = () =>
    stopping.abort(new PollenError("CANCELLED", "stopped; run the same command to resume"));
  for (const name of ["SIGINT", "SIGTERM"]) process.once(name, interrupt);

  const embedder = options.node
    ? await remoteEmbedder(model, options)
    : await localEmbedder(model, options, notify, signal);
  const { prompt, promptName: prompt_name, dimensions, normalize } = options;
  const embedTexts: EmbedTexts = (texts) =>
    embed(embedder, texts, { prompt, prompt_name, dimensions, normalize, signal });
  const write = async () => {
    const probe = Array.from((await embedTexts([PROBE_TEXT])).vectors[0]);
    const file = await VectorFile.open(output, { ...survey, probe }, notify);
    try {
      await fill(file, readRecords(input, options), survey.rows, embedTexts, embedder.concurrency);
      if (file.progress.done !== survey.rows)
        throw new PollenError("DATA_LOSS", `${input} changed while it was being read`);
      await file.finish();
    } finally {
      await file.close();
    }
    const { truncated, tokens } = file.progress;
    printSummary({ output, rows: survey.rows, dimensions: probe.length, tokens, truncated }, options);
  };
  const onWait = () => Promise.reject(new PollenError("ALREADY_EXISTS", `another run is writing ${output}`));
  try {
    await withLock(`${output}.lock`, write, { onWait });
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    stopping.abort();
    await embedder.stop();
  }
}

function chooseOutput(input: string, options: EmbedOptions): string {
  const entry = statSync(input, { throwIfNoEntry: false });
  if (!entry || entry.isDirectory()) throw new PollenError("NOT_FOUND", `${input} is not a file`);
  if (!entry.isFile()) throw invalidArgument(`${input} can be read only once; save it to a file first`);
  const { dir, name } = parse(input);
  const output = options.output ?? join(dir, `${name}.npy`);
  if (outputFormat(output) === "npy" && options.idColumn)
    throw invalidArgument("--id-column needs an output that ends in .jsonl");
  if (!existsSync(output)) return output;
  if (realpathSync(output) === realpathSync(input))
    throw invalidArgument(`the output would replace the input, ${input}`);
  if (!options.output)
    throw new PollenError("ALREADY_EXISTS", `${output} exists; to replace it, name it with --output`);
  return output;
}

async function surveyInput(
  input: string,
  options: EmbedOptions,
): Promise<{ rows: number; inputHash: string }> {
  const reading = { blankLines: 0, titleLines: 0 };
  const hash = createHash("sha256");
  let rows = 0;
  let empty = 0;
  for await (const record of readRecords(input, options, reading)) {
    hash.update(JSON.stringify(record));
    rows++;
    if (record.text === "") empty++;
  }
  if (reading.titleLines > 0) notify(`left out ${reading.titleLines} line(s) above the table`);
  if (reading.blankLines > 0) notify(`left out ${reading.blankLines} blank line(s)`);
  if (empty > 0) notify(`${empty} record(s) have no text, and get the vector of an empty string`);
  return { rows, inputHash: hash.digest("hex") };
}

async function* inRequests(records: AsyncIterable<TextRecord>, skip: number): AsyncGenerator<TextRecord[]> {
  let request: TextRecord[] = [];
  let characters = 0;
  let seen = 0;
  for await (const record of records) {
    if (++seen <= skip) continue;
    characters += record.text.length;
    if (request.push(record) < REQUEST_TEXTS && characters < REQUEST_CHARACTERS) continue;
    yield request;
    [request, characters] = [[], 0];
  }
  if (request.length > 0) yield request;
}

/** Keeps a few requests in flight, and writes their results in input order. */
async function fill(
  file: VectorFile,
  records: AsyncIterable<TextRecord>,
  total: number,
  embedTexts: EmbedTexts,
  concurrency: number,
): Promise<void> {
  const progress = process.stderr.isTTY ? progressBar("embedding") : progressLines();
  const inFlight: [TextRecord[], Promise<Embeddings>][] = [];
  const writeOldest = async () => {
    const [[request, result]] = inFlight.splice(0, 1);
    await file.append(request, await result);
    progress.update(file.progress.done, total);
  };
  try {
    progress.update(file.progress.done, total);
    for await (const request of inRequests(records, file.progress.done)) {
      const result = embedTexts(request.map(({ text }) => text));
      // A failure surfaces when its turn comes to be written.
      result.catch(() => {});
      if (inFlight.push([request, result]) > concurrency) await writeOldest();
    }
    while (inFlight.length > 0) await writeOldest();
  } finally {
    progress.stop();
  }
}

/** For a job's log, where a bar cannot be drawn. */
function progressLines(): Progress {
  let loggedAt = performance.now();
  return {
    update(done, total) {
      if (performance.now() - loggedAt < LOG_INTERVAL_MS) return;
      loggedAt = performance.now();
      notify(`embedded ${done} of ${total} records`);
    },
    stop() {},
  };
}

function printSummary(
  summary: { output: string; rows: number; dimensions: number; tokens: number; truncated: number },
  { json }: EmbedOptions,
): void {
  const { output, rows, dimensions, truncated } = summary;
  const cut = truncated > 0 ? `; ${truncated} of the texts were cut to the model's length` : "";
  console.log(
    json ? JSON.stringify(summary) : `wrote ${rows} vectors of ${dimensions} dimensions to ${output}${cut}`,
  );
}
