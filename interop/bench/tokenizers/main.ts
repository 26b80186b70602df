import { dataPath } from "../../support/paths.js";
import { BLANK } from "../../tests/tokenizers/untrained.js";
import { comparisonTable } from "../report.js";
import { contest, type Result } from "./contest.js";
import { corpusPath, SHAPES, TEXTS } from "./corpora.js";
import { FAMILIES, type Family } from "./families.js";

/** Slow libraries are timed on this many megabytes, and Pollen beside them on the same ones. */
const SAMPLE = { npm: 1, offsets: 2, decode: 3 };

/** The names that were asked for, or all if none of them was. */
function chosen<T extends string>(names: readonly T[], cases: string[]): T[] {
  const asked = names.filter((name) => cases.includes(name));
  return asked.length > 0 ? asked : [...names];
}

async function* settings(cases: string[], sample: (family: Family) => number | undefined = () => undefined) {
  for (const familyName of chosen(Object.keys(FAMILIES), cases)) {
    const family = FAMILIES[familyName];
    const tokenizer = await family.path();
    for (const shape of chosen(SHAPES, cases)) {
      for (const text of chosen(TEXTS, cases)) {
        yield {
          family,
          name: `${familyName}, ${text} ${shape}`,
          job: { tokenizer, corpus: corpusPath(text, shape, sample(family)) },
        };
      }
    }
  }
}

function rates(name: string, ours: Result, peer: Result) {
  const note = ours.check === peer.check ? "" : " (outputs differ)";
  return { name: name + note, unit: "MB/s", ours: ours.megabytesPerSecond, peer: peer.megabytesPerSecond };
}

function fastest(libraries: string[], results: Result[]): [string, Result] {
  const best = results.reduce((left, right) => (right.seconds < left.seconds ? right : left));
  return [libraries[results.indexOf(best)], best];
}

const TASKS: Record<string, (cases: string[]) => Promise<void>> = {
  async ids(cases) {
    const row = comparisonTable("Ids on one thread", "Hugging Face 1.0");
    for await (const { family, name, job } of settings(cases)) {
      const [ours, peer] = contest(["pollen", "hf-1.0"], { ...job, task: "ids" });
      row({ ...rates(name, ours, peer), target: family.target });
    }
  },

  async gigatoken(cases) {
    const row = comparisonTable("Ids beside gigatoken", "gigatoken");
    for await (const { family, name, job } of settings(cases)) {
      if (!family.hasGigatoken) continue;
      const [ours, peer] = contest(["pollen", "gigatoken"], { ...job, task: "ids" });
      row({ ...rates(name, ours, peer), target: family.gigatokenTarget });
    }
  },

  async npm(cases) {
    const row = comparisonTable("Ids beside npm packages", "the fastest");
    for await (const { family, name, job } of settings(cases, ({ builtIn }) =>
      builtIn ? undefined : SAMPLE.npm,
    )) {
      // Where a package has the vocabulary built in, it is several times faster than the general ones.
      const peers = family.builtIn ? Object.keys(family.builtIn) : ["@huggingface/tokenizers", "tokenizers"];
      const [builtIn] = Object.values(family.builtIn ?? {});
      const [ours, ...others] = contest(["pollen", ...peers], { ...job, builtIn, task: "ids" });
      const [library, peer] = fastest(peers, others);
      row({ ...rates(`${name}: ${library}`, ours, peer), target: 5 });
    }
  },

  async offsets(cases) {
    const row = comparisonTable("Ids and offsets", "Hugging Face 0.23");
    for await (const { name, job } of settings(cases, () => SAMPLE.offsets)) {
      const [ours, peer] = contest(["pollen", "hf-0.23"], { ...job, task: "offsets" });
      row({ ...rates(name, ours, peer), target: 5 });
    }
  },

  async decode(cases) {
    const row = comparisonTable("Decoding", "the faster version");
    const peers = ["hf-1.0", "hf-0.23"];
    for await (const { name, job } of settings(cases, () => SAMPLE.decode)) {
      const [ours, ...others] = contest(["pollen", ...peers], { ...job, task: "decode" });
      const [library, peer] = fastest(peers, others);
      row({ ...rates(`${name}: ${library}`, ours, peer), target: 2 });
    }
  },

  async threads(cases) {
    const row = comparisonTable("One batch on two threads", "one thread");
    for await (const { name, job } of settings(cases)) {
      const [two, one] = [2, 1].map((threads) => contest(["pollen"], { ...job, task: "batch", threads })[0]);
      row({ ...rates(name, two, one), target: 1.6 });
    }
  },

  async load(cases) {
    const row = comparisonTable("From a file to the first ids", "Hugging Face 1.0");
    for (const name of chosen(Object.keys(FAMILIES), cases)) {
      const [ours, peer] = contest(["pollen", "hf-1.0"], {
        tokenizer: await FAMILIES[name].path(),
        task: "load",
      });
      const target = name === "gpt2" || name === "xlmr" ? 1 : undefined;
      row({
        name,
        unit: "ms",
        ours: 1000 * ours.seconds,
        peer: 1000 * peer.seconds,
        lowerIsBetter: true,
        target,
      });
    }
  },

  async train(cases) {
    const row = comparisonTable("Training on big.txt", "Hugging Face 0.23");
    for (const name of chosen(Object.keys(BLANK), cases)) {
      const [ours, peer] = contest(["pollen", "hf-0.23"], {
        ...BLANK[name],
        file: dataPath("text", "big.txt"),
        task: "train",
      });
      row({
        name: `${name}, ${ours.check} tokens`,
        unit: "s",
        ours: ours.seconds,
        peer: peer.seconds,
        lowerIsBetter: true,
        target: 2,
      });
    }
  },
};

/** Cases name tasks, families, texts, shapes and models, in any mix: `ids bert cjk documents`. */
export async function run(cases: string[]): Promise<void> {
  for (const task of chosen(Object.keys(TASKS), cases)) await TASKS[task](cases);
}
