"""Stock hivemind DHT nodes."""

from agent import LOOPBACK_ONLY, describe, run
from hivemind.dht.crypto import RSASignatureValidator
from hivemind.dht.node import DHTNode
from hivemind.utils import get_dht_time

nodes = {}
validator = RSASignatureValidator()


async def start(name, signed=False, **options):
    nodes[name] = await DHTNode.create(record_validator=validator if signed else None, **LOOPBACK_ONLY, **options)
    return await describe(nodes[name].p2p)


async def stop(name):
    await nodes.pop(name).shutdown()


async def store(name, key, value, ttl=600, subkey=None, owned=False):
    subkey = validator.local_public_key if owned else subkey
    return await nodes[name].store(key, value, get_dht_time() + ttl, subkey=subkey)


async def get(name, key):
    found = await nodes[name].get(key, latest=True)
    if found is None or not isinstance(found.value, dict):
        return found and found.value
    return sorted(
        ([subkey.decode() if isinstance(subkey, bytes) else subkey, item.value] for subkey, item in found.value.items()),
        key=repr,
    )


async def held(name):
    return len(nodes[name].protocol.storage)


run(globals())
