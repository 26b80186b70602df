export { Directory, type DirectoryOptions, type Listing } from "./discovery/directory.js";
export { GREETING, watchNeighbours } from "./discovery/neighbours.js";
export {
  type Announcement,
  CATALOGUE_KEY,
  MAX_OFFERS_PER_PEER,
  modelId,
  OFFER_TTL_SECONDS,
  type Offer,
  RENEWAL_SECONDS,
  replicasKey,
} from "./discovery/offers.js";
export { BID_KEY, CHARGED_KEY, parseBid, readMetadata, withCharge, withoutBid } from "./dust/bids.js";
export { Budget } from "./dust/budget.js";
export {
  fixedSpending,
  type LatencyTarget,
  latencyTargetSpending,
  noSpending,
  type Outcome,
  type PricedRequest,
  parameterSpending,
  type SpendingPolicy,
  spendingBySize,
} from "./dust/policies.js";
export { DustyRemoteBlock } from "./hivemind/dusty-remote-block.js";
export { RemoteBlock, type RemoteBlockOptions } from "./hivemind/remote-block.js";
export type { ExpertSchema } from "./hivemind/schema.js";
export { ConnectionHandler, type ExpertStub, isExpertUid } from "./hivemind/service.js";
export { RemoteModel, type RemoteModelInit } from "./native/remote-model.js";
export { type InferCall, type InferReply, PollenDirectory, PollenInference } from "./native/service.js";
export { inOrder, named } from "./positions.js";
export { RemoteSequential } from "./remote-sequential.js";
export { PeerHealth } from "./routing/peer-health.js";
export { Replica } from "./routing/replica.js";
export { noBackward, ReplicatedModel, type RoutingOptions } from "./routing/replicated-model.js";
export { type ChainSwarm, LayerChain, type LayerChainOptions } from "./sessions/layer-chain.js";
export { PollenSessions } from "./sessions/service.js";
export { type StepServer, sessionServicer } from "./sessions/servicer.js";
export { type Route, SwarmClient, type SwarmClientOptions } from "./swarm-client.js";
