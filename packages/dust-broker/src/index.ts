export { Announcer } from "./announcer.js";
export { type BrokerOptions, DustBroker } from "./broker.js";
export { type Account, type Hold, Ledger } from "./ledger/ledger.js";
