// A hub on loopback, in a process of its own. The model `mock/3x2000` has three files of 2,000 bytes.
import { hash } from "node:crypto";
import { createServer } from "node:http";

const FILES_PER_PAGE = 1000;
const models = new Map();

function filesOf(name) {
  const [count, size] = name.split("x").map(Number);
  const describe = (_, index) => {
    const bytes = Buffer.alloc(size, `${index} `);
    const lfs = { oid: hash("sha256", bytes), size };
    return { bytes, entry: { type: "file", path: `${index}`, size, oid: hash("sha1", lfs.oid), lfs } };
  };
  if (!models.has(name)) models.set(name, Array.from({ length: count }, describe));
  return models.get(name);
}

const server = createServer(({ url, headers }, response) => {
  const [, name, route, path] = /\/mock\/(\w+)\/(\w+)\/\w+\/?(\d*)/.exec(url);
  const files = filesOf(name);
  if (route === "revision") return response.end(JSON.stringify({ sha: hash("sha1", name) }));
  if (route === "tree") {
    const from = Number(/cursor=(\d+)/.exec(url)?.[1] ?? 0);
    const to = from + FILES_PER_PAGE;
    if (to < files.length) response.setHeader("link", `<?cursor=${to}>; rel="next"`);
    return response.end(JSON.stringify(files.slice(from, to).map(({ entry }) => entry)));
  }
  const { bytes } = files[path];
  if (!headers.range) return response.end(bytes);
  const [first, last] = headers.range.match(/\d+/g).map(Number);
  response.writeHead(206, { "content-range": `bytes ${first}-${last}/${bytes.length}` });
  response.end(bytes.subarray(first, last + 1));
}).listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
