import { request as httpRequest, type IncomingMessage, type RequestOptions } from "node:http";
import { request as httpsRequest } from "node:https";
import { pipeline, type Readable } from "node:stream";

/** Not `fetch`, whose Sec-Fetch-Mode header makes Ray take the caller for a browser and refuse its writes. */
export function send(url: URL, options: RequestOptions, body?: string | Readable): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const request = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, options, resolve);
    request.on("error", reject);
    if (options.timeout)
      request.on("timeout", () => request.destroy(new Error(`no answer in ${options.timeout} ms`)));
    if (typeof body === "object") pipeline(body, request, (error) => error && reject(error));
    else request.end(body);
  });
}
