#!/usr/bin/env -S node --single-threaded-gc
// Large tensors set off frequent collections of a small heap, where V8's helper threads cost more than they save.
// This file stands outside dist because npm links a command only if it exists before the build.
import "../dist/main.js";
