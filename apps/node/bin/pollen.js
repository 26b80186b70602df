#!/usr/bin/env node
// npm links a command only if its file exists at install time, which is before the build.
import "../dist/main.js";
