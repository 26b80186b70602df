import { fork } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { RemoteModel } from "@pollen-ml/dust-client";
import { createPeer, RemoteError } from "@pollen-ml/p2p-rpc";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { Ledger } from "../src/index.js";
import { eventually, infoOf, row, scratchFile } from "./support.js";

function withLedger(path, use) {
  const ledger = new Ledger(path);
  try {
    return use(ledger);
  } finally {
    ledger.close();
  }
}

test("any order of grants, earnings, holds, charges and returns adds up", async () => {
  const action = fc.tuple(
    fc.constantFrom("grant", "earn", "hold", "charge", "release"),
    fc.integer({ min: 1, max: 9999 }),
  );
  const property = fc.asyncProperty(fc.array(action, { size: "medium" }), async (actions) => {
    const ledger = new Ledger();
    const [holds, open] = [[], new Set()];
    let balance = 0;
    const held = () => [...open].reduce((sum, { amount }) => sum + Math.round(amount * 1000), 0);
    for (const [name, units] of actions) {
      const hold = holds[units % holds.length];
      if (name === "grant" || name === "earn") {
        ledger[name]("peer", units / 1000);
        balance += units;
      } else if (name === "hold") {
        holds.push(ledger.hold("peer", units / 1000));
        expect(holds.at(-1).amount).toBe(Math.min(units, balance - held()) / 1000);
        open.add(holds.at(-1));
      } else if (hold) {
        await hold[name]();
        if (open.delete(hold) && name === "charge") balance -= Math.round(hold.amount * 1000);
      }
      expect(ledger.account("peer")).toMatchObject({ balance: balance / 1000, held: held() / 1000 });
    }
    ledger.close();
  });
  await fc.assert(property);
});

test("a stranger's bids leave no trace, and bad grants are refused", () =>
  withLedger(undefined, (ledger) => {
    expect(ledger.hold("stranger", 5).amount).toBe(0);
    for (const dust of [0, -1, Number.NaN, Infinity, 1e13])
      expect(() => ledger.grant("peer", dust)).toThrow(/grant/);
    expect(ledger.accounts()).toEqual([]);
  }));

test("balances outlast the process, and holds do not", () => {
  const path = scratchFile("ledger.sqlite");
  withLedger(path, (ledger) => {
    ledger.grant("peer", 5);
    ledger.earn("peer", 0.25);
    ledger.hold("peer", 2);
    expect(() => new Ledger(path)).toThrow("another process is using it");
  });
  const account = { peerId: "peer", balance: 5.25, held: 0, granted: 5, earned: 0.25, spent: 0 };
  expect(withLedger(path, (ledger) => ledger.accounts())).toEqual([account]);
  writeFileSync(path, "not a database, though long enough to have a header".repeat(9));
  expect(() => new Ledger(path)).toThrow(`cannot open the ledger ${path}`);
});

test("after kill -9 at random moments, nothing is lost, charged twice, held or below zero", {
  timeout: 240_000,
}, async () => {
  const [CALLERS, BID] = [8, 1.5];
  const path = scratchFile("ledger.sqlite");
  const peer = await createPeer();
  onTestFinished(() => peer.stop());
  const info = infoOf("echo");

  for (const [round, delayMs] of fc.sample(fc.nat(150), 8).entries()) {
    // The first rounds run dry, so that the kill also finds an empty account.
    const before = withLedger(path, (ledger) => ledger.grant(peer.id, round < 4 ? 20 : 1e6));
    const server = fork(join(import.meta.dirname, "bidding-server.js"), [path, JSON.stringify(info)], {
      execArgv: [],
    });
    onTestFinished(() => void server.kill("SIGKILL"));
    const [address] = await once(server, "message");
    const model = new RemoteModel(peer, { ...address, info });
    let told = 0;
    const callers = Array.from({ length: CALLERS }, async () => {
      for (;;) {
        const reply = await model.infer({ inputs: row(1), bid: BID }).catch((error) => error);
        if (!(reply instanceof Error)) told += reply.parameters.dust_charged;
        else if (!(reply instanceof RemoteError)) return;
      }
    });
    await eventually(() => expect(told).toBeGreaterThan(0));
    await sleep(delayMs);
    server.kill("SIGKILL");
    await Promise.all([once(server, "exit"), ...callers]);

    const after = withLedger(path, (ledger) => ledger.account(peer.id));
    // A charge is stored before its reply leaves, so each caller may have missed one.
    expect(after.spent - before.spent).toBeGreaterThanOrEqual(told);
    expect(after.spent - before.spent).toBeLessThanOrEqual(told + CALLERS * BID);
    expect(after).toMatchObject({ granted: before.granted, held: 0, balance: after.granted - after.spent });
    expect(after.balance).toBeGreaterThanOrEqual(0);
  }
});
