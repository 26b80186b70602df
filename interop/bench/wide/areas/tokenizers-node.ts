import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Tokenizer } from "@pollen-ml/tokenizers";
import { ModelClient } from "@pollen-ml/triton-bridge";
import { pollenCommand } from "../../../support/paths.js";
import { startPollen } from "../../../support/pollen.js";
import { FAMILIES } from "../../tokenizers/families.js";
import { agreeing, digest } from "../../tokenizers/pairs.js";
import { unusualLines } from "../../tokenizers/unusual-texts.js";
import { sweepTable } from "../sweep.js";

type Sweeper = ReturnType<typeof sweepTable>;

const LIBRARY = "the library, loaded already";
const russianLines = (count: number) => unusualLines("Russian", count);

async function timeServed(sweep: Sweeper, folder: string, path: string): Promise<void> {
  const model = join(folder, "models/tokenizer");
  mkdirSync(join(model, "1"), { recursive: true });
  writeFileSync(join(model, "config.pbtxt"), 'backend: "tokenizer"\n');
  copyFileSync(path, join(model, "1/tokenizer.json"));
  const tokenizer = await Tokenizer.fromFile(path);
  const idsIn = ({ input_ids: { data } }) =>
    digest(new Uint32Array(data.buffer, data.byteOffset, 2 * data.length));
  const pollen = await startPollen([join(folder, "models")]);
  try {
    for (const [via, url] of [
      ["HTTP", `http://${pollen.http}`],
      ["gRPC", `grpc://${pollen.grpc}`],
    ] as const) {
      const client = new ModelClient(url, "tokenizer");
      await sweep({
        feature: "a served tokenizer",
        via,
        unit: "lines",
        sizes: [1, 200],
        pid: pollen.service.process.pid,
        ...agreeing(
          russianLines,
          async (lines) => idsIn(await client.inferBatch({ text: lines.map((line) => [line]) })),
          async (lines) => idsIn(await tokenizer.encodeTensors(lines)),
          LIBRARY,
        ),
      });
      await client.close();
    }
  } finally {
    await pollen.stop();
  }
}

async function timeCommands(sweep: Sweeper, folder: string, path: string): Promise<void> {
  const tokenizer = await Tokenizer.fromFile(path);
  const idLines = (lines: string[]) => lines.map((line) => tokenizer.encodeIds(line).join(" "));
  const asFile = (lines: string[]) => `${lines.join("\n")}\n`;
  const describe = (line: string) => {
    const { ids, tokens, offsets } = tokenizer.encode(line, { offsets: "utf16" });
    return JSON.stringify({ ids: [...ids], tokens, offsets });
  };
  const trainedFile = join(folder, "trained.json");
  const commands = [
    { name: "encode", args: ["encode", path], expected: (lines) => asFile(idLines(lines)) },
    {
      name: "encode --json",
      args: ["encode", path, "--json"],
      expected: (lines) => asFile(lines.map(describe)),
    },
    {
      name: "decode",
      args: ["decode", path],
      input: idLines,
      expected: (lines) => asFile(lines.map((line) => tokenizer.decode(line.split(" ").map(Number)))),
    },
    {
      name: "count",
      args: ["count", path, "--json"],
      read: (output) => JSON.parse(output).tokens,
      expected: (lines) => lines.reduce((sum, line) => sum + tokenizer.encodeIds(line).length, 0),
    },
    {
      name: "train",
      args: ["train", "--json", "--force", "--output", trainedFile],
      read: (output) => JSON.parse(output).vocabSize,
      expected: async (lines) =>
        (await (await Tokenizer.byteLevelBpe()).train(lines.map((line) => `${line}\n`))).vocabSize,
    },
  ];
  const file = join(folder, "input.txt");
  for (const { name, args, input = (lines) => lines, read = String, expected } of commands) {
    const writeInput = (count: number) => {
      const lines = input(russianLines(count));
      writeFileSync(file, asFile(lines));
      return lines;
    };
    const runCommand = () =>
      read(
        execFileSync(pollenCommand, ["tokenizer", ...args, file], { encoding: "utf8", maxBuffer: 2 ** 28 }),
      );
    await sweep({
      feature: `pollen tokenizer ${name}`,
      via: "CLI",
      unit: "lines",
      sizes: [1, 4000],
      ...agreeing(writeInput, runCommand, expected, LIBRARY),
    });
  }
}

/** XLM-R as a served model, and cl100k through `pollen tokenizer`, on Russian. */
export async function run(): Promise<void> {
  const sweep = sweepTable("Tokenizers: the node and the command");
  const folder = mkdtempSync(join(tmpdir(), "pollen-wide-"));
  try {
    await timeServed(sweep, folder, await FAMILIES.xlmr.path());
    await timeCommands(sweep, folder, await FAMILIES.cl100k.path());
  } finally {
    rmSync(folder, { recursive: true });
  }
}
