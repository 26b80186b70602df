import type { ModelInfo } from "@pollen-ml/model-runtime";
import { elementCount } from "@pollen-ml/tensor-serialization";
import { taskOf } from "@pollen-ml/text-models";
import { shellQuote } from "../cli/shell.js";
import { INFERENCE_TOKEN_FILE, type Node, reachable } from "./node.js";

const MAX_EXAMPLE_ELEMENTS = 16;
const EXAMPLE_LENGTH = 3;

const scheme = ({ options }: Pick<Node, "options">) => (options.tlsCert ? "https" : "http");

/** What a node prints once it is ready: its addresses, its models and a request to paste. */
export function banner(node: Node): string {
  const { http, grpc, metrics } = node.server.addresses;
  const models = node.registry.models().map(({ info }) => info);
  const lines = [
    "Pollen is ready.",
    `  HTTP     ${scheme(node)}://${http}`,
    `  gRPC     ${grpc}`,
    `  metrics  ${scheme(node)}://${metrics}/metrics`,
    `  jobs     ${node.dashboard.url}`,
    `  models   ${[...new Set(models.map(({ name }) => name))].join(", ") || "none"}`,
  ];
  for (const address of node.swarm.member?.peer.addresses ?? []) lines.push(`  swarm    ${address}`);
  if (node.token && !node.options.token)
    lines.push(`  token    in ${node.dataDirectory.file(INFERENCE_TOKEN_FILE)}`);
  lines.push(
    "",
    "For `ray job` and the dashboard:",
    ...node.dashboard.instructions.map((line) => `  ${line}`),
  );
  return [...lines, "", "Try it:", `  ${exampleRequest(node, models)}`].join("\n");
}

function exampleRequest(
  { server, token, options, dataDirectory }: Node,
  models: readonly ModelInfo[],
): string {
  const stored = `$(cat ${shellQuote(dataDirectory.file(INFERENCE_TOKEN_FILE))})`;
  const curl = token ? `curl -H "Authorization: Bearer ${options.token ? "$POLLEN_TOKEN" : stored}"` : "curl";
  const base = `${scheme({ options })}://${reachable(server.addresses.http)}/v2`;
  const examples = models.flatMap((info) => {
    if (taskOf(info) === "embedding") {
      const request = JSON.stringify({ model: info.name, input: "Hello, world" });
      return [`${curl} ${new URL("/v1/embeddings", base)} -d ${shellQuote(request)}`];
    }
    if (taskOf(info) === "generation") {
      const request = JSON.stringify({ model: info.name, messages: [{ role: "user", content: "Hello" }] });
      return [`${curl} ${new URL("/v1/chat/completions", base)} -d ${shellQuote(request)}`];
    }
    const body = exampleBody(info);
    return body
      ? [
          `${curl} ${shellQuote(`${base}/models/${encodeURIComponent(info.name)}/infer`)} -d ${shellQuote(body)}`,
        ]
      : [];
  });
  return examples.sort((a, b) => a.length - b.length)[0] ?? `${curl} -X POST ${base}/repository/index`;
}

/** A request in JSON, if one is short enough to paste. */
function exampleBody({ inputs, outputs, decoupled, stateful }: ModelInfo): string | undefined {
  if (decoupled || stateful || [...inputs, ...outputs].some(({ dtype }) => dtype.endsWith("16")))
    return undefined;
  const tensors = [];
  for (const { name, dtype, shape: pattern } of inputs.filter(({ optional }) => !optional)) {
    const shape = pattern.map((size, axis) => (size >= 0 ? size : axis === 0 ? 1 : EXAMPLE_LENGTH));
    if (elementCount(shape) > MAX_EXAMPLE_ELEMENTS) return undefined;
    const data = Array.from({ length: elementCount(shape) }, (_, index) => {
      if (dtype === "BYTES") return "Hello, world";
      if (dtype === "BOOL") return true;
      // Integers are often indices or masks, for which 1 is the safest guess.
      return dtype.startsWith("FP") ? index + 1 : 1;
    });
    tensors.push({ name, datatype: dtype, shape, data });
  }
  return JSON.stringify({ inputs: tensors });
}
