import { Button, Chip, Group, TextInput } from "@mantine/core";
import { useDebouncedValue, useDisclosure, useHotkeys } from "@mantine/hooks";
import { Plus, Search } from "lucide-react";
import { useRef } from "react";
import { JOB_STATUSES, type JobStatus, type PollenJobDetails, type QueueSummary } from "../../src/api.js";
import { usePolled } from "../shell/api.js";
import { formatBytes, formatNumber } from "../shell/format.js";
import { EmptyState, Loaded, Page } from "../shell/parts.js";
import { JobTable } from "./job-table.js";
import { statusLabel } from "./status.js";
import { SubmitDialog } from "./submit-dialog.js";

const PAGE_SIZE = 25;

export interface Filter {
  readonly status?: JobStatus;
  readonly search: string;
  /** The `before` of each page after the first, up to the one that is shown. */
  readonly pages: readonly number[];
}

function describeQueue({ executor, capacity, reserved }: QueueSummary): string {
  if (!capacity) return `Jobs run on the Ray cluster at ${executor.replace(/^ray:/, "")}`;
  const shares = Object.entries(capacity).flatMap(([name, total]) => {
    const format = name === "memory" ? formatBytes : formatNumber;
    return total > 0 ? `${format(reserved[name] ?? 0)} of ${format(total)} ${name}` : [];
  });
  return `Reserved: ${shares.join(" · ")}`;
}

export function JobList({ filter, onFilter }: { filter: Filter; onFilter(filter: Filter): void }) {
  const { status, pages } = filter;
  const [search] = useDebouncedValue(filter.search.trim(), 150);
  const [isSubmitting, dialog] = useDisclosure();
  const searchBox = useRef<HTMLInputElement>(null);
  useHotkeys([
    ["/", () => searchBox.current?.focus()],
    ["n", dialog.open],
  ]);

  // One job more than is shown tells whether there is another page.
  const query = new URLSearchParams({
    limit: `${PAGE_SIZE + 1}`,
    search,
    ...(status && { status }),
    ...(pages.length > 0 && { before: `${pages.at(-1)}` }),
  });
  const list = usePolled<PollenJobDetails[]>(`api/jobs/?${query}`, { keepPrevious: true });
  const { data: queue } = usePolled<QueueSummary>("api/queue");
  const jobs = list.data?.slice(0, PAGE_SIZE) ?? [];
  const hasOlder = jobs.length < (list.data?.length ?? 0);
  // The list is drawn again after each poll, changed or not, so that run times tick.
  void list.dataUpdatedAt;

  return (
    <Page
      title="Jobs"
      note={queue && describeQueue(queue)}
      actions={
        <Button leftSection={<Plus size={16} />} aria-keyshortcuts="n" onClick={dialog.open}>
          Submit a job
        </Button>
      }
    >
      <Group justify="space-between" gap="sm">
        <Chip.Group
          value={status ?? "all"}
          onChange={(value) =>
            onFilter({ ...filter, status: JOB_STATUSES.find((known) => known === value), pages: [] })
          }
        >
          <Group gap={6} role="radiogroup" aria-label="Status">
            <Chip name="status" value="all">
              All
            </Chip>
            {JOB_STATUSES.map((choice) => (
              <Chip key={choice} name="status" value={choice}>
                {statusLabel(choice)} {queue && formatNumber(queue.counts[choice])}
              </Chip>
            ))}
          </Group>
        </Chip.Group>
        <TextInput
          ref={searchBox}
          type="search"
          aria-label="Search jobs"
          aria-keyshortcuts="/"
          placeholder="Id, command or metadata"
          leftSection={<Search size={16} />}
          w={{ base: "100%", md: 280 }}
          value={filter.search}
          onChange={(event) => onFilter({ ...filter, search: event.currentTarget.value, pages: [] })}
        />
      </Group>
      <Loaded query={list}>
        {() =>
          jobs.length > 0 ? (
            <JobTable jobs={jobs} />
          ) : status || search || pages.length > 0 ? (
            <EmptyState title="No job matches">
              Choose another status or search for something else.
            </EmptyState>
          ) : (
            <EmptyState title="No jobs yet" command="pollen job submit -- echo hello">
              Submit one with the button above, with Ray's own client, or from a terminal:
            </EmptyState>
          )
        }
      </Loaded>
      {(hasOlder || pages.length > 0) && (
        <Group justify="center" gap="xs">
          <Button
            variant="default"
            disabled={pages.length === 0}
            onClick={() => onFilter({ ...filter, pages: pages.slice(0, -1) })}
          >
            Newer
          </Button>
          <Button
            variant="default"
            disabled={!hasOlder}
            onClick={() => onFilter({ ...filter, pages: [...pages, jobs[PAGE_SIZE - 1].pollen.sequence] })}
          >
            Older
          </Button>
        </Group>
      )}
      <SubmitDialog opened={isSubmitting} onClose={dialog.close} />
    </Page>
  );
}
