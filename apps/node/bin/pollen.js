#!/usr/bin/env -S MALLOC_ARENA_MAX=1 node --single-threaded-gc
// glibc gives each new worker thread an arena that keeps its peak for good, so every reload would add memory.
// Large tensors set off frequent collections of a small heap, where V8's helper threads cost more than they save.
// This file stands outside dist because npm links a command only if it exists before the build.
import "../dist/main.js";
