"""Runs a module's async functions on request: one JSON line in, one JSON line out."""

import asyncio
import json
import sys
import traceback

import uvloop

# Port mapping would send discovery packets to the local network. Auto-relay and IPFS are off by default.
LOOPBACK_ONLY = dict(nat_port_map=False, use_auto_relay=False, use_ipfs=False)


async def describe(p2p):
    return dict(id=p2p.peer_id.to_base58(), addresses=[str(address) for address in await p2p.get_visible_maddrs()])


async def answer(commands, request):
    try:
        reply = dict(result=await commands[request["command"]](**request["arguments"]))
    except Exception:
        reply = dict(error=traceback.format_exc())
    print("\n@" + json.dumps(dict(id=request["id"], **reply)), flush=True)


async def serve(commands):
    reader = asyncio.StreamReader(limit=2**30)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    tasks = set()
    while line := await reader.readline():
        task = asyncio.create_task(answer(commands, json.loads(line)))
        tasks.add(task)
        task.add_done_callback(tasks.discard)


def run(commands):
    uvloop.run(serve(commands))
