import { Redactor } from "../logs/redactor.js";
import type { LogName } from "../logs/segments.js";
import { LogWriter } from "../logs/writer.js";
import { OutputPipe } from "./output-pipe.js";
import type { Launch } from "./protocol.js";

/** Carries a job's output into its logs. One pipe for both streams keeps their exact order. */
export class Capture {
  /** Why the output could not be stored. */
  error: unknown;
  readonly #launch: Launch;
  readonly #writers: LogWriter[] = [];
  readonly #streams: { pipe: OutputPipe; flush(): void }[] = [];

  constructor(launch: Launch) {
    this.#launch = launch;
  }

  /** Calls `start` with the descriptors to give the job as stdout and stderr. */
  connect<Result>(start: (stdout: number, stderr: number) => Result): Result {
    const { banner, separateStderr } = this.#launch;
    try {
      const joint = this.#open("log");
      joint.write(Buffer.from(banner));
      if (separateStderr)
        return start(this.#pipeTo(joint, this.#open("stdout")), this.#pipeTo(joint, this.#open("stderr")));
      const both = this.#pipeTo(joint);
      return start(both, both);
    } finally {
      for (const { pipe } of this.#streams) pipe.closeWriteEnd();
    }
  }

  get ended(): Promise<unknown> {
    return Promise.all(this.#streams.map(({ pipe }) => pipe.ended));
  }

  close(): void {
    for (const { pipe, flush } of this.#streams.splice(0)) {
      pipe.close();
      flush();
    }
    for (const writer of this.#writers.splice(0)) writer.close();
  }

  #open(name: LogName): LogWriter {
    const writer = new LogWriter(this.#launch.folder, name, this.#launch.logLimits);
    this.#writers.push(writer);
    return writer;
  }

  #pipeTo(...writers: LogWriter[]): number {
    const redactor = new Redactor(this.#launch.secrets);
    const write = (bytes: Buffer) => {
      try {
        if (!this.error) for (const writer of writers) writer.write(bytes);
      } catch (error) {
        this.error = error;
      }
    };
    const pipe = new OutputPipe(this.#launch.folder, (bytes) => write(redactor.push(bytes)));
    this.#streams.push({ pipe, flush: () => write(redactor.end()) });
    return pipe.writeEnd;
  }
}
