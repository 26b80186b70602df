import { Alert, Anchor, Button, Grid, Group, Modal, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { Link } from "wouter";
import { isTerminal, type PollenJobDetails } from "../../src/api.js";
import { useJobAction } from "../jobs/actions.js";
import { STATUS_COLOURS, StatusBadge } from "../jobs/status.js";
import { LogPanel } from "../log/log-panel.js";
import { jobPath, RequestError, usePolled } from "../shell/api.js";
import { EmptyState, Loaded, Page, Problem, useLastError } from "../shell/parts.js";
import { OutputsPanel } from "./outputs.js";
import { SummaryPanel, TimelinePanel, UsagePanel } from "./panels.js";

export function JobPage({ id }: { id: string }) {
  const query = usePolled<PollenJobDetails>(jobPath(id));
  const error = useLastError(query);
  // Drawn again after each poll, changed or not, so that the run time ticks.
  void query.dataUpdatedAt;
  if (error instanceof RequestError && error.status === 404) {
    return (
      <EmptyState title={`There is no job ${id}`}>
        It may have been deleted.{" "}
        <Anchor component={Link} href="/jobs" inherit>
          Go to the list of jobs.
        </Anchor>
      </EmptyState>
    );
  }
  return (
    <Stack>
      <Loaded query={query}>{(job) => <JobView job={job} />}</Loaded>
    </Stack>
  );
}

function JobView({ job }: { job: PollenJobDetails }) {
  const { submission_id: id, status } = job;
  const hasEnded = isTerminal(status);
  const { mutate, error } = useJobAction();
  const [isDeleting, dialog] = useDisclosure();
  const actions = (
    <>
      <Button variant="default" onClick={() => mutate({ action: "rerun", id })}>
        Rerun
      </Button>
      <Button
        key={`${hasEnded}`}
        color="red"
        variant="light"
        onClick={hasEnded ? dialog.open : () => mutate({ action: "stop", id })}
      >
        {hasEnded ? "Delete" : "Stop"}
      </Button>
    </>
  );
  return (
    <Page title={id} note={<StatusBadge status={status} />} actions={actions}>
      <Problem error={error} />
      {(status === "PENDING" || status === "FAILED") && (
        <Alert role="status" color={STATUS_COLOURS[status]} className="wraps">
          {job.message?.replace(/, last available logs.*/s, ".")}
        </Alert>
      )}
      <Grid>
        <Grid.Col span={{ base: 12, md: 8 }} miw={0}>
          <Stack>
            <SummaryPanel job={job} />
            <LogPanel id={id} hasEnded={hasEnded} />
          </Stack>
        </Grid.Col>
        <Grid.Col span={{ base: 12, md: 4 }} miw={0}>
          <Stack>
            <UsagePanel id={id} hasEnded={hasEnded} />
            <OutputsPanel id={id} hasEnded={hasEnded} />
            <TimelinePanel job={job} />
          </Stack>
        </Grid.Col>
      </Grid>
      <Modal opened={isDeleting} onClose={dialog.close} title="Delete this job?">
        <Text size="sm">Its log and its output files are deleted with it. This cannot be undone.</Text>
        <Group justify="flex-end" gap="xs" mt="md">
          <Button variant="default" data-autofocus onClick={dialog.close}>
            Keep
          </Button>
          <Button color="red.8" onClick={() => mutate({ action: "delete", id }, { onError: dialog.close })}>
            Delete for good
          </Button>
        </Group>
      </Modal>
    </Page>
  );
}
