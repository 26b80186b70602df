// Finds the paragraphs of a folder's text files that are closest in meaning to a question.
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { embed, loadTextModel } from "@pollen-ml/text-models";

const TEXTS_PER_REQUEST = 1024;
const RESULTS = 3;

async function readParagraphs(folder) {
  const files = (await readdir(folder, { recursive: true })).filter((file) => /\.(md|rst|txt)$/i.test(file));
  const paragraphs = [];
  for (const file of files) {
    for (const text of (await readFile(join(folder, file), "utf8")).split(/\n\s*\n/)) {
      if (text.trim()) paragraphs.push({ file, text: text.trim().replace(/\s+/g, " ") });
    }
  }
  return paragraphs;
}

const [folder, question] = process.argv.slice(2);
if (!question) throw new Error('usage: node semantic-search.js FOLDER "QUESTION"');

const paragraphs = await readParagraphs(folder);
const model = await loadTextModel("sentence-transformers/all-MiniLM-L6-v2");
try {
  const [wanted] = (await embed(model, [question])).vectors;
  for (let start = 0; start < paragraphs.length; start += TEXTS_PER_REQUEST) {
    const batch = paragraphs.slice(start, start + TEXTS_PER_REQUEST);
    const { vectors } = await embed(
      model,
      batch.map(({ text }) => text),
    );
    // This model's vectors have length 1, so their dot product is the cosine.
    vectors.forEach((vector, index) => {
      batch[index].score = vector.reduce((sum, value, axis) => sum + value * wanted[axis], 0);
    });
  }
} finally {
  await model.stop();
}
for (const { score, file, text } of paragraphs.sort((a, b) => b.score - a.score).slice(0, RESULTS)) {
  console.log(`${score.toFixed(2)}  ${file}: ${text.slice(0, 200)}`);
}
