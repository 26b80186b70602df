import { Agent, request } from "node:http";
import { median } from "../report.js";

const agent = new Agent({ keepAlive: true });

export function post(url: string, body: object): Promise<string> {
  return new Promise((resolve, reject) => {
    request(url, { method: "POST", agent, headers: { "content-type": "application/json" } }, (response) => {
      const chunks: Buffer[] = [];
      response.on("data", (chunk) => chunks.push(chunk)).on("error", reject);
      response.on("end", () => {
        const reply = Buffer.concat(chunks).toString();
        if (response.statusCode === 200) resolve(reply);
        else reject(new Error(`${url} answered ${response.statusCode}: ${reply}`));
      });
    })
      .on("error", reject)
      .end(JSON.stringify(body));
  });
}

export interface Load {
  readonly callers: number;
  readonly textsPerRequest: number;
}

/** Texts per second when `callers` work through the list together, each waiting for its last reply. */
export async function throughput(
  texts: readonly string[],
  { callers, textsPerRequest }: Load,
  send: (texts: string[]) => Promise<unknown>,
): Promise<number> {
  let next = 0;
  const call = async () => {
    while (next < texts.length) {
      next += textsPerRequest;
      await send(texts.slice(next - textsPerRequest, next));
    }
  };
  const start = performance.now();
  await Promise.all(Array.from({ length: callers }, call));
  return (1000 * texts.length) / (performance.now() - start);
}

const ROUNDS = 3;

/** The median of each measurement over rounds in which they take turns, so that a noisy spell hits all alike. */
export async function inTurns<K extends string>(
  measurements: Record<K, () => Promise<number>>,
): Promise<Record<K, number>> {
  const results = Object.entries<() => Promise<number>>(measurements).map(([name, measure]) => ({
    name,
    measure,
    values: [] as number[],
  }));
  for (let round = 0; round < ROUNDS; round++) {
    for (const { measure, values } of results) values.push(await measure());
  }
  return Object.fromEntries(results.map(({ name, values }) => [name, median(values)])) as Record<K, number>;
}
