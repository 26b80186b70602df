import { Group, Text } from "@mantine/core";
import type { NodeStatus } from "../../src/status/report.js";
import type { PeerStatus, ReplicaStatus, SwarmModelStatus, SwarmStatus } from "../../src/swarm/status.js";
import { type Column, DataTable } from "../data-table.js";
import {
  EmptyState,
  formatDuration,
  formatNumber,
  formatTime,
  Loaded,
  Page,
  Panel,
  Problem,
  StateBadge,
} from "../kit.js";
import { useNodeStatus } from "../status.js";
import { InviteButton } from "./invite.js";
import { LanguageModels } from "./language-models.js";
import { PeerId } from "./peer-id.js";

type Replica = ReplicaStatus & { readonly model: SwarmModelStatus };

const UNREACHABLE = <StateBadge colour="red" label="Unreachable" />;

const REPLICA_COLUMNS: Column<Replica>[] = [
  {
    title: "Model",
    cell: ({ model }) => (
      <Text size="sm" fw={600}>
        {model.name}
      </Text>
    ),
  },
  { title: "Version", minor: true, cell: ({ model }) => model.version },
  {
    title: "Served by",
    cell: ({ local, peerId, banned }) => (
      <Group gap="xs">
        {local ? "This node" : <PeerId id={peerId} />}
        {banned && UNREACHABLE}
      </Group>
    ),
  },
  { title: "Requests", numeric: true, cell: ({ requests }) => (requests > 0 ? formatNumber(requests) : "–") },
  {
    title: "Failed",
    numeric: true,
    minor: true,
    cell: ({ requests, failures }) => (requests > 0 ? formatNumber(failures) : "–"),
  },
  {
    title: "Latency",
    numeric: true,
    minor: true,
    cell: ({ latencyMs }) => (latencyMs ? formatDuration(latencyMs) : "–"),
  },
];

function PeerState({ banned, connected, lastSeenAt }: PeerStatus) {
  if (banned) return UNREACHABLE;
  if (connected) return <StateBadge colour="teal" label="Connected" />;
  return <StateBadge colour="gray" label={lastSeenAt ? `Seen ${formatTime(lastSeenAt)}` : "Disconnected"} />;
}

const PEER_COLUMNS: Column<PeerStatus>[] = [
  {
    title: "Peer",
    cell: ({ id, isFounder }) => (
      <>
        <PeerId id={id} /> {isFounder && "(founder)"}
      </>
    ),
  },
  { title: "State", cell: PeerState },
  {
    title: "Address",
    minor: true,
    cell: ({ addresses }) => addresses.at(-1)?.replace(/\/p2p\/\w+$/, "") ?? "–",
  },
  { title: "Models", cell: ({ models }) => models.join(", ") || "–" },
];

/** The router counts only requests that it had a choice for, so this node's copy gives its own figures. */
function replicasOf({ swarm, models: own }: NodeStatus): Replica[] {
  return swarm.models.flatMap((model) => {
    const load = own.find(({ name, version }) => name === model.name && version === model.version);
    const { requests = 0, failures = 0, meanLatencyMs: latencyMs = 0 } = load ?? {};
    const figures = { requests: requests + failures, failures, latencyMs };
    return model.replicas.map((replica) => ({ ...replica, ...(replica.local && figures), model }));
  });
}

function Members({ status }: { status: NodeStatus }) {
  const { peers, addresses, open } = status.swarm;
  return (
    <>
      <Panel title="Who serves what" note="with the requests that this node answered or sent to each">
        <DataTable
          columns={REPLICA_COLUMNS}
          rows={replicasOf(status)}
          keyOf={({ model, peerId }) => `${model.name} ${model.version} ${peerId}`}
          empty="No node serves a model yet. Give one to pollen serve on any of them."
        />
      </Panel>
      <Panel title="Peers">
        <DataTable
          columns={PEER_COLUMNS}
          rows={peers}
          keyOf={({ id }) => id}
          empty={
            open
              ? "None yet. Others join with --open-swarm and an address below."
              : "None yet. Another node joins with an invite from the founder."
          }
        />
      </Panel>
      <Panel title="This node's addresses">
        <pre className="listing wraps">{addresses.join("\n")}</pre>
      </Panel>
    </>
  );
}

function SwarmView({ status }: { status: NodeStatus }) {
  if (status.swarm.state === "running") return <Members status={status} />;
  if (status.swarm.state === "starting")
    return <EmptyState title="Connecting">The node is looking for its peers.</EmptyState>;
  return (
    <EmptyState title="This node is in no swarm" command="pollen serve --join INVITE">
      Nodes in a swarm answer for each other's models. Invite another node, or join one with its invite:
    </EmptyState>
  );
}

function describeRole({ state, open, isFounder }: SwarmStatus): string | undefined {
  if (state !== "running") return undefined;
  if (open) return "open to anyone who can reach it";
  return isFounder ? "private, founded by this node" : "private";
}

export function SwarmPage() {
  const query = useNodeStatus();
  const swarm = query.data?.swarm;
  return (
    <Page
      title="Swarm"
      note={swarm && describeRole(swarm)}
      actions={swarm && !swarm.open && (swarm.isFounder || swarm.state === "starting") && <InviteButton />}
    >
      <Problem error={swarm?.error ? { message: swarm.error } : null} />
      <LanguageModels models={query.data?.languageModels ?? []} />
      <Loaded query={query}>{(status) => <SwarmView status={status} />}</Loaded>
    </Page>
  );
}
