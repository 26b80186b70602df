import { fromNpy, fromSafetensors, fromValues, toNpy, toSafetensors } from "@pollen-ml/tensor-serialization";
import {
  BatchTensorDescriptor,
  Compression,
  combineFromStreaming,
  DictionaryDHTValue,
  deserializeTensor,
  ExpertRequest,
  msgpack,
  serializeTensor,
  splitForStreaming,
  TensorMessage,
  Tuple,
} from "@pollen-ml/tensor-serialization/hivemind";
import { ofBytes, ofJson, type Targets } from "../target.js";

const floats = fromValues("FP32", [2, 3], [1, -2, 3.5, 0, 5, 6]);
const numeric = { floats, ids: fromValues("INT64", [2], [1, 2]), none: fromValues("BOOL", [0, 3], []) };
const npyFiles = [...Object.values(numeric), fromValues("BYTES", [2], ["ab", "c"])].map((tensor) =>
  Buffer.from(toNpy(tensor)).toString("latin1"),
);
const otherLayouts = npyFiles.map((file) => file.replace("False", "True ").replace("'<", "'>"));
const safetensors = Buffer.from(toSafetensors(numeric, { format: "pt" }));
const headerEnd = 8 + safetensors.readUInt32LE();
const messages = Object.values(Compression).map((compression) => serializeTensor(floats, { compression }));
const request = (tensors: TensorMessage[]) =>
  ExpertRequest.encode({ uid: "ffn.0", tensors, metadata: msgpack.encode({ points: 1 }) });

function withHeader(header: Buffer): Buffer {
  const length = Buffer.alloc(8);
  length.writeUInt32LE(header.length);
  return Buffer.concat([length, header, safetensors.subarray(headerEnd)]);
}

export const targets: Targets = {
  npy: ofBytes(
    [...npyFiles, ...otherLayouts].map((file) => Buffer.from(file, "latin1")),
    fromNpy,
  ),
  safetensors: ofBytes([safetensors], fromSafetensors),
  "safetensors header": ofJson([JSON.parse(safetensors.toString("utf8", 8, headerEnd))], (header) =>
    fromSafetensors(withHeader(header)),
  ),
  "hivemind tensor": ofBytes(messages.map(TensorMessage.encode), (bytes) =>
    deserializeTensor(TensorMessage.decode(bytes)),
  ),
  "hivemind tensor in parts": ofBytes([request([...splitForStreaming(messages[0], 8)])], (bytes) =>
    deserializeTensor(combineFromStreaming(ExpertRequest.decode(bytes).tensors)),
  ),
  msgpack: ofBytes(
    [
      { text: "é", list: [1, -1, 2 ** 40, 0.5, null, true], bytes: Uint8Array.of(1, 2) },
      new Tuple([new Tuple([1]), new BatchTensorDescriptor({ shape: [4], dtype: "FP32" })]),
      new DictionaryDHTValue([{ subkey: "a", value: Uint8Array.of(1), expirationTime: 1.5 }]),
    ].map((value) => msgpack.encode(value)),
    msgpack.decode,
  ),
};
