"""Times sentence-transformers at several batch sizes, once loaded and warm. Prints the best rate and the results."""

import json
import sys
import time

from sentence_transformers import CrossEncoder, SentenceTransformer

task, name, inputs = json.load(sys.stdin)
run = SentenceTransformer(name).encode if task == "embed" else CrossEncoder(name).predict
run(inputs[:16])

rates = {}
for batch_size in [8, 16, 32]:
    start = time.perf_counter()
    results = run(inputs, batch_size=batch_size)
    rates[batch_size] = len(inputs) / (time.perf_counter() - start)
json.dump({"rates": rates, "results": results.tolist()}, sys.stdout)
