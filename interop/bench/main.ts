import { readdirSync } from "node:fs";

// `npm run bench` runs every folder here; `npm run bench -- TOPIC [CASE...]` runs one, or some of its cases.
const [topic, ...cases] = process.argv.slice(2);
const topics = readdirSync(import.meta.dirname, { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map((entry) => entry.name);
if (topic && !topics.includes(topic))
  throw new Error(`no benchmark '${topic}'; choose from ${topics.join(", ")}`);

for (const name of topic ? [topic] : topics) {
  const { run } = await import(`./${name}/main.js`);
  await run(cases);
}
