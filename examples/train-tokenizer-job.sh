#!/usr/bin/env bash
# Trains a tokenizer on a folder's .txt files, as a job of the running node. The dashboard shows its log,
# and offers tokenizer.json among its output files.
set -euo pipefail
corpus=${1:?usage: train-tokenizer-job.sh FOLDER}

# shellcheck disable=SC2016 # The job's shell expands these.
pollen job submit --working-dir "$corpus" --follow -- sh -c '
  pollen tokenizer train *.txt --vocab-size 8000 -o "$POLLEN_OUTPUT_DIR/tokenizer.json" &&
  pollen tokenizer encode "$POLLEN_OUTPUT_DIR/tokenizer.json" --json --text "Bees carry pollen."'
