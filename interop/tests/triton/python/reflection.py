"""Learns the inference service by reflection alone, calls it, and lists how it differs from tritonclient's."""

import json
import sys

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, empty_pb2, message_factory
from google.protobuf.unknown_fields import UnknownFieldSet
from tritonclient.grpc import service_pb2

channel = grpc.insecure_channel(sys.argv[1])
info = channel.stream_stream("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")


def field(message, number):
    return [each.data for each in UnknownFieldSet(empty_pb2.Empty.FromString(message)) if each.field_number == number]


def ask(number, text, answer):
    [reply] = info(iter([bytes([number << 3 | 2, len(text)]) + text.encode()]), timeout=60)
    return field(field(reply, answer)[0], 1)


def signature(message):
    return {each.name: (each.number, each.type, each.message_type and each.message_type.full_name) for each in message.fields}


services = [field(service, 1)[0].decode() for service in ask(7, "*", 6)]
pool = descriptor_pool.DescriptorPool()
for name in services:
    pool.Add(descriptor_pb2.FileDescriptorProto.FromString(ask(4, name, 4)[0]))

ours = pool.FindServiceByName("inference.GRPCInferenceService").methods_by_name
differences = [
    f"{method.name} {side}"
    for method in service_pb2.DESCRIPTOR.services_by_name["GRPCInferenceService"].methods
    for side in ("input_type", "output_type")
    if signature(getattr(method, side)) != signature(getattr(ours[method.name], side))
]
Reply = message_factory.GetMessageClass(ours["ServerLive"].output_type)
live = Reply.FromString(channel.unary_unary("/inference.GRPCInferenceService/ServerLive")(b"", timeout=60)).live
print(json.dumps({"services": services, "differences": differences, "live": live}))
