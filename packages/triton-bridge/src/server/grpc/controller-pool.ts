import { setMaxListeners } from "node:events";

/** Bounds the listeners that a careless model can pile on one signal. */
const MAX_USES = 128;

export class PooledController extends AbortController {
  uses = 0;
}

/**
 * Lends each call an `AbortController`. Making and collecting one per call costs a fifth of a small
 * request, and one that was never aborted is as good as new.
 */
export class ControllerPool {
  readonly #free: PooledController[] = [];

  take(): PooledController {
    const used = this.#free.pop();
    if (used) return used;
    const controller = new PooledController();
    setMaxListeners(0, controller.signal);
    return controller;
  }

  giveBack(controller: PooledController): void {
    if (!controller.signal.aborted && ++controller.uses < MAX_USES) this.#free.push(controller);
  }
}
