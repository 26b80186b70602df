"""A stock hivemind servicer, and a stock stub that calls the same service elsewhere."""

import asyncio
from typing import AsyncIterator

from agent import LOOPBACK_ONLY, describe, run
from hivemind.p2p import P2P, P2PContext, PeerID, ServicerBase
from hivemind.proto.runtime_pb2 import ExpertInfo as Message

peers = {}
events = []


def pack(text):
    return Message(serialized_info=text.encode())


def unpack(message):
    return message.serialized_info.decode()


class Echo(ServicerBase):
    def __init__(self, prefix=""):
        self.prefix = prefix

    async def reply(self, text, context):
        if text == "fail":
            raise ValueError("Python failed")
        if text == "hang":
            events.append("started")
            try:
                await asyncio.Future()
            except asyncio.CancelledError:
                events.append("cancelled")
                raise
        return pack(context.remote_id.to_base58() if text == "who" else self.prefix + text)

    async def rpc_echo(self, request: Message, context: P2PContext) -> Message:
        return await self.reply(unpack(request), context)

    async def rpc_sink(self, requests: AsyncIterator[Message], context: P2PContext) -> Message:
        return await self.reply("".join([unpack(request) async for request in requests]), context)

    async def rpc_source(self, request: Message, context: P2PContext) -> AsyncIterator[Message]:
        for word in unpack(request).split(","):
            yield await self.reply(word, context)

    async def rpc_chat(self, requests: AsyncIterator[Message], context: P2PContext) -> AsyncIterator[Message]:
        async for request in requests:
            yield await self.reply(unpack(request), context)


async def start(name, **options):
    peers[name] = await P2P.create(**LOOPBACK_ONLY, **options)
    await Echo().add_p2p_handlers(peers[name])
    await Echo("blue ").add_p2p_handlers(peers[name], namespace="blue")
    return await describe(peers[name])


async def take_events():
    taken = events[:]
    events.clear()
    return taken


async def call(name, peer, method, texts, namespace=None, timeout=None):
    async def stream():
        for text in texts:
            yield pack(text)

    replies = []

    async def exchange():
        stub = Echo.get_stub(peers[name], PeerID.from_base58(peer), namespace=namespace)
        reply = await getattr(stub, method)(stream() if method in ("rpc_sink", "rpc_chat") else pack(texts[0]))
        if isinstance(reply, Message):
            replies.append(unpack(reply))
        else:
            async for message in reply:
                replies.append(unpack(message))

    try:
        await asyncio.wait_for(exchange(), timeout)
        return dict(replies=replies)
    except Exception as error:
        return dict(replies=replies, error=f"{type(error).__name__}: {error}")


run(globals())
