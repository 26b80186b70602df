#!/usr/bin/env bash
# Plays both machines of a swarm on this one. On two, give each `pollen serve` --p2p-host 0.0.0.0.
set -euo pipefail
state=$(mktemp -d)
trap 'kill $(jobs -p); wait; rm -r "$state"' EXIT
export POLLEN_HTTP_PORT=0 POLLEN_GRPC_PORT=0 POLLEN_METRICS_PORT=0 POLLEN_DASHBOARD_PORT=0 POLLEN_P2P_PORT=0

start() {
  pollen serve --data-dir "$state/$1" "${@:2}" > "$state/$1.log" &
  until grep -qs "Pollen is ready" "$state/$1.log"; do kill -0 $! && sleep 0.1 || exit 1; done
}

# The first machine has the model, and invites the second.
start first "$(dirname "$0")/models"
invite=$(pollen invite --data-dir "$state/first" --uses 1)

# The second has none, and answers for it all the same.
start second --join "$invite"
pollen status --data-dir "$state/second"
pollen infer --data-dir "$state/second" add_sub 'a=[1,2]' 'b=[3,4]'
