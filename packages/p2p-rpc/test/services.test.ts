import { expect, test } from "vitest";
import { bytes, defineService } from "../src/index.js";
import { collect, decode, Echo, echoHandlers, encode, failure, startPair, startPeer } from "./support.js";

const message = { request: bytes, response: bytes };

test("a malformed declaration names its method", () => {
  for (const [methods, problem] of [
    [{ go: message }, /Bad\.go: .*rpc_/],
    [{ rpc_go: { request: bytes } }, /Bad\.rpc_go: response/],
    [{ rpc_go: { ...message, responseStreams: true } }, /Bad\.rpc_go: unknown field 'responseStreams'/],
    [{ rpc_go: { ...message, requestStream: "yes" } }, /Bad\.rpc_go: requestStream/],
    [{}, /Bad declares no methods/],
  ]) {
    expect(() => defineService("Bad", methods)).toThrow(problem);
  }
});

test("a missing, stray or doubled handler fails the registration, which then leaves nothing", async () => {
  const peer = await startPeer();
  await expect(peer.serve(Echo, { ...echoHandlers, rpc_chat: undefined })).rejects.toThrow(/Echo\.rpc_chat/);
  await expect(peer.serve(Echo, { ...echoHandlers, rpc_ehco() {} })).rejects.toThrow(/rpc_ehco/);
  await peer.serve(Echo, echoHandlers);
  await expect(peer.serve(Echo, echoHandlers)).rejects.toThrow(/Echo\.rpc_echo is already served/);
});

test("handlers come from a class instance, or from a wrapper around one", async () => {
  const Greeter = defineService("Greeter", { rpc_greet: message });
  class Servicer {
    #greeting = "hello";
    rpc_greet() {
      return encode(this.#greeting);
    }
  }
  const wrapper = new Proxy({}, { get: (_, name) => () => encode(`${decode(new Servicer()[name]())}!`) });
  const { server, client } = await startPair("native");
  const greet = async (handlers, namespace) => {
    await server.serve(Greeter, handlers, { namespace });
    return decode(await Greeter.getStub(client, server.id, { namespace }).rpc_greet(encode("")));
  };
  expect([await greet(new Servicer(), "plain"), await greet(wrapper, "wrapped")]).toEqual([
    "hello",
    "hello!",
  ]);
});

test("interceptors run outermost first on both sides, and can change or refuse any call", async () => {
  const mark =
    (name) =>
    (request, { method }, next) =>
      next(method.requestStream ? request : encode(decode(request) + name));
  const refuseChat = (request, { method }, next) => {
    if (method.name === "rpc_chat") throw failure("PERMISSION_DENIED");
    return next(request);
  };
  const { server, client } = await startPair(
    "native",
    {},
    { serverInterceptors: [mark("c"), refuseChat] },
    { clientInterceptors: [mark("a")] },
  );
  await server.serve(Echo, echoHandlers, { namespace: "n", interceptors: [mark("d")] });
  const stub = Echo.getStub(client, server.id, { namespace: "n", interceptors: [mark("b")] });
  expect(decode(await stub.rpc_echo(encode("")))).toBe("abcd");
  expect((await collect(stub.rpc_source(encode("")))).map(decode)).toEqual(["a", "b", "c", "d"]);
  expect(decode(await stub.rpc_sink([encode("x")]))).toBe("x");
  await expect(collect(stub.rpc_chat([]))).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
});
