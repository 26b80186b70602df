import { Anchor, Button, Paper, Table, Text, VisuallyHidden } from "@mantine/core";
import { Link } from "wouter";
import { isTerminal, type PollenJobDetails } from "../../src/api.js";
import { formatTime } from "../shell/format.js";
import { Problem } from "../shell/parts.js";
import { useJobAction } from "./actions.js";
import { jobLink, runTime, StatusBadge } from "./status.js";

/** Why a job waits or failed, in a few words. */
function remark({ status, message, driver_exit_code }: PollenJobDetails): string | undefined {
  if (status === "PENDING") return message?.replace("Job has not started yet. ", "");
  if (status !== "FAILED") return undefined;
  return driver_exit_code ? `Exit code ${driver_exit_code}` : (message ?? undefined);
}

export function JobTable({ jobs }: { jobs: readonly PollenJobDetails[] }) {
  const { mutate, error } = useJobAction();
  return (
    <>
      <Problem error={error} />
      <Paper withBorder style={{ overflow: "hidden" }}>
        <Table layout="fixed" highlightOnHover verticalSpacing="xs" horizontalSpacing="sm">
          <Table.Thead>
            <Table.Tr>
              <Table.Th w={{ base: 104, sm: 120 }}>Status</Table.Th>
              <Table.Th>Job</Table.Th>
              <Table.Th w="22%" visibleFrom="md">
                <VisuallyHidden>Remark</VisuallyHidden>
              </Table.Th>
              <Table.Th w={180} visibleFrom="sm">
                Submitted
              </Table.Th>
              <Table.Th w={110} visibleFrom="sm" ta="right">
                Run time
              </Table.Th>
              <Table.Th w={{ base: 80, sm: 100 }}>
                <VisuallyHidden>Action</VisuallyHidden>
              </Table.Th>
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {jobs.map((job) => {
              const id = job.submission_id;
              const [action, label] = isTerminal(job.status)
                ? (["rerun", "Rerun"] as const)
                : (["stop", "Stop"] as const);
              return (
                <Table.Tr key={id}>
                  <Table.Td>
                    <StatusBadge status={job.status} />
                  </Table.Td>
                  <Table.Td>
                    <Anchor component={Link} href={jobLink(id)} size="sm" fw={600} display="block" truncate>
                      {id}
                    </Anchor>
                    <Text size="xs" c="dimmed" ff="monospace" truncate>
                      {job.entrypoint.slice(0, 300)}
                    </Text>
                  </Table.Td>
                  <Table.Td visibleFrom="md">
                    <Text size="xs" c="dimmed" lineClamp={2}>
                      {remark(job)}
                    </Text>
                  </Table.Td>
                  <Table.Td visibleFrom="sm">{formatTime(job.start_time)}</Table.Td>
                  <Table.Td visibleFrom="sm" ta="right">
                    {runTime(job)}
                  </Table.Td>
                  <Table.Td ta="right">
                    <Button
                      key={action}
                      size="compact-xs"
                      variant="default"
                      aria-label={`${label} ${id}`}
                      onClick={() => mutate({ action, id })}
                    >
                      {label}
                    </Button>
                  </Table.Td>
                </Table.Tr>
              );
            })}
          </Table.Tbody>
        </Table>
      </Paper>
    </>
  );
}
