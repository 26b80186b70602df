import { Button, Code, Group, NativeSelect, NumberInput, Text } from "@mantine/core";
import type { Account } from "@pollen-ml/dust-broker";
import { useMutation } from "@tanstack/react-query";
import { type DustStatus, GRANT_PATH, type PeerStatus } from "../../src/swarm/status.js";
import { type Column, DataTable } from "../data-table.js";
import { Fact, Facts, Form, formatNumber, Loaded, Page, Panel, Problem, request } from "../kit.js";
import { relative, useNodeStatus } from "../status.js";
import { PeerId, shortId } from "./peer-id.js";

const amount = (title: string, field: Exclude<keyof Account, "peerId">, minor = true): Column<Account> => ({
  title,
  numeric: true,
  minor,
  cell: (account) => formatNumber(account[field]),
});

const COLUMNS: Column<Account>[] = [
  { title: "Peer", cell: ({ peerId }) => <PeerId id={peerId} /> },
  amount("Balance", "balance", false),
  amount("Held for bids", "held"),
  amount("Earned", "earned"),
  amount("Granted", "granted"),
  amount("Spent", "spent", false),
];

function BudgetPanel({ budgetPerMinute, budgetLeft }: DustStatus) {
  return (
    <Panel title="This node's bids">
      {budgetPerMinute > 0 ? (
        <Facts>
          <Fact label="Budget a minute">{formatNumber(budgetPerMinute)}</Fact>
          <Fact label="Left">{formatNumber(Math.floor(budgetLeft))}</Fact>
        </Facts>
      ) : (
        <Text size="sm" c="dimmed">
          Its callers cannot bid. Start it with <Code>--dust-budget</Code> to let them.
        </Text>
      )}
    </Panel>
  );
}

function GrantPanel({ peers }: { peers: readonly PeerStatus[] }) {
  const { mutate, error, isPending } = useMutation({
    mutationFn: (form: FormData) =>
      request(relative(GRANT_PATH), { json: { peer: form.get("peer"), amount: Number(form.get("amount")) } }),
  });
  return (
    <Panel title="Grant dust">
      <Form onSubmit={mutate}>
        <Group align="flex-end" gap="sm">
          <NativeSelect
            name="peer"
            label="Peer"
            data={peers.map(({ id }) => ({ value: id, label: shortId(id) }))}
          />
          <NumberInput name="amount" label="Amount" w={130} min={0} required withAsterisk={false} />
          <Button type="submit" loading={isPending}>
            Grant
          </Button>
        </Group>
        <Problem error={error} />
      </Form>
    </Panel>
  );
}

export function DustPage() {
  return (
    <Page title="Dust" note="what peers spend for an earlier turn in this node's queues">
      <Loaded query={useNodeStatus()}>
        {({ dust, swarm }) => (
          <>
            <Panel title="Balances">
              <DataTable
                columns={COLUMNS}
                rows={dust.accounts}
                keyOf={({ peerId }) => peerId}
                empty="No peer has dust here. A peer in the swarm earns it by answering this node's requests, or you can grant it some."
              />
            </Panel>
            {swarm.peers.length > 0 && <GrantPanel peers={swarm.peers} />}
            <BudgetPanel {...dust} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
