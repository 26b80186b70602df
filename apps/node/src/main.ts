import { createRequire } from "node:module";
import { messageOf } from "@pollen-ml/core";
import { Command } from "commander";
import { withExample } from "./cli/options.js";
import { chatCommand } from "./commands/chat.js";
import { dustCommand } from "./commands/dust.js";
import { embedCommand } from "./commands/embed.js";
import { inferCommand } from "./commands/infer.js";
import { inviteCommand } from "./commands/invite.js";
import { jobCommand } from "./commands/job.js";
import { peerCommand } from "./commands/peer.js";
import { serveCommand } from "./commands/serve.js";
import { statusCommand } from "./commands/status.js";
import { tokenizerCommand } from "./commands/tokenizer.js";

const program = new Command("pollen")
  .description("Serves models to Triton, OpenAI, Ray Jobs and hivemind clients")
  .version(createRequire(import.meta.url)("../package.json").version)
  .addCommand(serveCommand())
  .addCommand(statusCommand())
  .addCommand(inviteCommand())
  .addCommand(peerCommand())
  .addCommand(dustCommand())
  .addCommand(inferCommand())
  .addCommand(embedCommand())
  .addCommand(chatCommand())
  .addCommand(tokenizerCommand())
  .addCommand(jobCommand());

// Compose files and systemd units leave a variable empty to mean that it is not set.
for (const [name, value] of Object.entries(process.env))
  if (name.startsWith("POLLEN_") && value === "") delete process.env[name];
// bin/pollen.js sets this for the node alone, not for its jobs.
delete process.env.MALLOC_ARENA_MAX;

try {
  await withExample(program, "pollen serve sentence-transformers/all-MiniLM-L6-v2").parseAsync();
} catch (error) {
  console.error(
    `error: ${messageOf(error)
      .trim()
      .replace(/\s*\n\s*/g, " ")}`,
  );
  // Not `process.exit`, which would abort the process while a model is running on a worker.
  process.exitCode = 1;
}
