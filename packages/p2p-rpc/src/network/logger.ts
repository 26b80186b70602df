import type { ComponentLogger, Logger } from "@libp2p/interface";

const ignore = () => {};
const silent: Logger = Object.assign(() => {}, {
  error: ignore,
  trace: ignore,
  enabled: false,
  newScope: () => silent,
});

/** libp2p's own logger costs several objects for every stream even when it is off, so only `DEBUG` selects it. */
export const logger: ComponentLogger | undefined = process.env.DEBUG
  ? undefined
  : { forComponent: () => silent };
