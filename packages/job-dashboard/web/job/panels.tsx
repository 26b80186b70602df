import { Code, Stack, Text, Timeline } from "@mantine/core";
import type { PollenJobDetails, UsageSample } from "../../src/api.js";
import { POLICY_KEYS, POLICY_PREFIX } from "../../src/policy-keys.js";
import { runTime, STATUS_COLOURS } from "../jobs/status.js";
import { jobPath, usePolled } from "../shell/api.js";
import { formatBytes, formatDuration, formatNumber, formatTime } from "../shell/format.js";
import { Fact, Facts, Panel } from "../shell/parts.js";
import { Plot } from "../shell/plot.js";

const MAX_SHOWN_EVENTS = 30;

export interface JobPanelProps {
  id: string;
  hasEnded: boolean;
}

/** `pollen.max_retries` reads "Max retries". The user's own keys stay as they are. */
function labelOf(key: string): string {
  if (!key.startsWith(POLICY_PREFIX)) return key;
  const words = key.slice(POLICY_PREFIX.length).replace(/_s$/, ", s").replaceAll("_", " ");
  return words[0].toUpperCase() + words.slice(1);
}

export function SummaryPanel({ job }: { job: PollenJobDetails }) {
  const { attempts, priority, reserves } = job.pollen;
  const reserved = Object.entries(reserves).map(([name, amount]) =>
    name === "memory" ? formatBytes(amount) : `${amount} ${name}`,
  );
  const hasEnvironment = Object.keys(job.runtime_env ?? {}).length > 0;
  return (
    <Panel title="Command">
      <Stack gap="sm">
        <Code block className="wraps" mah={160}>
          {job.entrypoint}
        </Code>
        <Facts>
          <Fact label="Run time">{runTime(job)}</Fact>
          {job.driver_exit_code !== null && <Fact label="Exit code">{job.driver_exit_code}</Fact>}
          <Fact label="Reserves">{reserved.join(", ") || "Nothing"}</Fact>
          {priority !== 0 && <Fact label="Priority">{priority}</Fact>}
          {attempts > 1 && <Fact label="Attempts">{attempts}</Fact>}
          {Object.entries(job.metadata ?? {}).map(
            ([key, value]) =>
              key !== POLICY_KEYS.priority && (
                <Fact key={key} label={labelOf(key)}>
                  {value}
                </Fact>
              ),
          )}
        </Facts>
        {hasEnvironment && (
          <details>
            <Text component="summary" size="sm" c="dimmed" style={{ cursor: "pointer" }}>
              Runtime environment
            </Text>
            <pre className="listing">{JSON.stringify(job.runtime_env, null, 2)}</pre>
          </details>
        )}
      </Stack>
    </Panel>
  );
}

export function TimelinePanel({ job }: { job: PollenJobDetails }) {
  const { events } = job.pollen;
  const hidden = Math.max(0, events.length - MAX_SHOWN_EVENTS);
  const shown = events.map((event, number) => ({ ...event, number })).slice(hidden);
  return (
    <Panel title="Timeline" note={hidden > 0 && `after ${hidden} earlier events`}>
      <Timeline active={shown.length} bulletSize={12} lineWidth={2} className="timeline">
        {shown.map(({ at, status, text, number }) => (
          <Timeline.Item key={number} color={STATUS_COLOURS[status]}>
            <Text size="sm" lh={1} className="wraps">
              {text}
            </Text>
            <Text size="xs" c="dimmed" mt={4}>
              {formatTime(at)}
              {at > events[number - 1]?.at && ` · ${formatDuration(at - events[number - 1].at)} later`}
            </Text>
          </Timeline.Item>
        ))}
      </Timeline>
    </Panel>
  );
}

export function UsagePanel({ id, hasEnded }: JobPanelProps) {
  const { data: samples = [] } = usePolled<UsageSample[]>(jobPath(id, "/usage"), {
    isFinal: () => hasEnded,
    version: hasEnded,
  });
  return (
    <Panel title="Usage">
      {samples.length > 1 ? (
        <Stack gap="xs">
          <Plot
            label="CPU cores"
            colour="amber"
            format={formatNumber}
            points={samples.map(([at, cpus]) => [at, cpus])}
          />
          <Plot
            label="Memory"
            colour="blue"
            format={formatBytes}
            points={samples.map(([at, , bytes]) => [at, bytes])}
          />
        </Stack>
      ) : (
        <Text size="sm" c="dimmed">
          CPU and memory are plotted for a job that runs on this machine for two seconds or more.
        </Text>
      )}
    </Panel>
  );
}
