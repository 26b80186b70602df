import { ONNX_TYPES, type OnnxGraph } from "@pollen-ml/model-runtime/onnx-graph";
import { Tensor } from "@pollen-ml/tensor-serialization";

const MASKED_SCORE = -1e30;

/**
 * Takes the padding out of a batch, so that the dense layers, which are most of the work, see only real
 * tokens, packed into [tokens, features]. Attention alone spreads them out by text again.
 */
export class Packing {
  /** [sequence]: 0, 1, 2 and so on. */
  readonly positions: string;
  /** [batch, sequence]: each position's index in its text. */
  readonly columns: string;
  readonly #graph: OnnxGraph;
  readonly #heads: number;
  readonly #headWidth: number;
  /** [tokens]: where each packed token lies in the flattened batch. */
  readonly #places: string;
  /** [batch, sequence]: each position's packed token. Padding repeats the token before it. */
  readonly #tokens: string;
  /** [batch, heads, sequence] and [tokens, heads]: the same two maps for one head's slice of a token. */
  readonly #headTokens: string;
  readonly #headPlaces: string;
  /** [batch, 1 or heads, 1 or queries, keys] */
  #scoreBias: string;

  constructor(graph: OnnxGraph, mask: string, heads: number, headWidth: number) {
    this.#graph = graph;
    this.#heads = heads;
    this.#headWidth = headWidth;
    const node = graph.node.bind(graph);
    const int = (value: number | number[]) => graph.constant("INT64", value);
    const shape = node("Shape", [mask]);
    const length = node("Gather", [shape, int(1)]);
    this.positions = node("Range", [int(0), length, int(1)]);
    this.columns = node("Expand", [this.positions, shape]);

    const attended = node("Cast", [mask], { to: ONNX_TYPES.BOOL });
    // A text keeps its first token whatever its mask, so no position ever maps to another text's token.
    const kept = this.#reshape(node("Or", [attended, node("Equal", [this.columns, int(0)])]), [-1]);
    this.#places = this.#reshape(node("NonZero", [kept]), [-1]);
    const keptSoFar = node("CumSum", [node("Cast", [kept], { to: ONNX_TYPES.INT64 }), int(0)]);
    this.#tokens = node("Reshape", [node("Sub", [keptSoFar, int(1)]), shape]);

    const head = graph.initializer(
      "heads",
      new Tensor(
        "INT64",
        [heads],
        BigInt64Array.from({ length: heads }, (_, i) => BigInt(i)),
      ),
    );
    const firstHead = node("Mul", [this.#reshape(this.#tokens, [0, 1, -1]), int(heads)]);
    this.#headTokens = node("Add", [firstHead, this.#reshape(head, [-1, 1])]);
    const places = this.#reshape(this.#places, [-1, 1]);
    const textStart = node("Mul", [node("Div", [places, length]), length]);
    const firstPlace = node("Add", [places, node("Mul", [textStart, int(heads - 1)])]);
    this.#headPlaces = node("Add", [firstPlace, node("Mul", [head, length])]);

    const bias = node("Where", [attended, graph.constant("FP32", 0), graph.constant("FP32", MASKED_SCORE)]);
    this.#scoreBias = this.#reshape(bias, [0, 1, 1, -1]);
  }

  /** Adds [heads, queries, keys] to the scores of all later attention. */
  biasScores(bias: string): void {
    this.#scoreBias = this.#graph.node("Add", [this.#scoreBias, bias]);
  }

  /** [batch, sequence] to [tokens]. */
  pack(padded: string): string {
    return this.#gather(this.#reshape(padded, [-1]), this.#places);
  }

  /** [tokens, features] to [batch, sequence, features]. */
  unpack(packed: string): string {
    return this.#gather(packed, this.#tokens);
  }

  /** [tokens, features] to [batch, features]: each text's first token. */
  firstTokens(packed: string): string {
    return this.#gather(
      packed,
      this.#graph.node("Gather", [this.#tokens, this.#graph.constant("INT64", 0)], { axis: 1 }),
    );
  }

  /** Multi-head attention within each text, with a query for every token. */
  attend(queries: string, keys: string, values: string): string {
    const context = this.#weigh(this.#byHead(queries), keys, values, this.#scoreBias);
    return this.#joinHeads(this.#gather(this.#reshape(context, [-1, this.#headWidth]), this.#headPlaces));
  }

  /** The same with one query for each text. */
  attendOnce(queries: string, keys: string, values: string): string {
    const bias = this.#graph.node("Gather", [this.#scoreBias, this.#graph.constant("INT64", [0])], {
      axis: 2,
    });
    return this.#joinHeads(
      this.#weigh(this.#reshape(queries, [-1, this.#heads, 1, this.#headWidth]), keys, values, bias),
    );
  }

  #weigh(queriesByHead: string, keys: string, values: string, bias: string): string {
    const graph = this.#graph;
    const scaled = { transB: 1, alpha: { float: 1 / Math.sqrt(this.#headWidth) } };
    const scores = graph.node("com.microsoft.FusedMatMul", [queriesByHead, this.#byHead(keys)], scaled);
    const weights = graph.node("Softmax", [graph.node("Add", [scores, bias])]);
    return graph.node("MatMul", [weights, this.#byHead(values)]);
  }

  /** Pads and transposes in one copy, to [batch, heads, sequence, head width]. */
  #byHead(packed: string): string {
    return this.#gather(this.#reshape(packed, [-1, this.#headWidth]), this.#headTokens);
  }

  #joinHeads(context: string): string {
    return this.#reshape(context, [-1, this.#heads * this.#headWidth]);
  }

  #gather(rows: string, indices: string): string {
    return this.#graph.node("Gather", [rows, indices]);
  }

  #reshape(value: string, shape: number[]): string {
    return this.#graph.node("Reshape", [value, this.#graph.constant("INT64", shape)]);
  }
}
