import { Alert, Badge, Code, Group, Paper, Skeleton, Stack, Text, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert } from "lucide-react";
import { type ReactNode, useId, useRef } from "react";

interface HeadedProps {
  title: string;
  /** Goes right after the title. */
  note?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, note, actions, children }: HeadedProps) {
  useDocumentTitle(`${title} · Pollen`);
  return (
    <Stack>
      <Group justify="space-between">
        <Group gap="sm" miw={0}>
          <Title order={1} size="h3" className="wraps">
            {title}
          </Title>
          <Text component="div" size="sm" c="dimmed">
            {note}
          </Text>
        </Group>
        <Group gap="xs">{actions}</Group>
      </Group>
      {children}
    </Stack>
  );
}

export function Panel({ title, note, actions, children }: HeadedProps) {
  const id = useId();
  return (
    <Paper component="section" aria-labelledby={id} withBorder p="md" miw={0}>
      <Group justify="space-between" mb="sm" gap="xs">
        <Group gap="sm" align="baseline">
          <Title id={id} order={2} size="h5" className="wraps">
            {title}
          </Title>
          <Text span size="sm" c="dimmed">
            {note}
          </Text>
        </Group>
        {actions}
      </Group>
      {children}
    </Paper>
  );
}

/** Ctrl-Enter submits it, also from a field of several lines. */
export function Form({ onSubmit, children }: { onSubmit(fields: FormData): void; children: ReactNode }) {
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(new FormData(event.currentTarget));
      }}
      onKeyDown={(event) => {
        if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
        event.preventDefault();
        event.currentTarget.requestSubmit();
      }}
    >
      <Stack gap="sm">{children}</Stack>
    </form>
  );
}

export function StateBadge({ colour, label }: { colour: string; label: string }) {
  return (
    <Badge color={colour} variant="light" tt="none" fz="xs" miw="max-content">
      {label}
    </Badge>
  );
}

export function Facts({ children }: { children: ReactNode }) {
  return <dl className="facts">{children}</dl>;
}

export function Fact({ label, children }: { label: string; children: ReactNode }) {
  return (
    <div>
      <dt>{label}</dt>
      <dd className="wraps">{children}</dd>
    </div>
  );
}

export function EmptyState({
  title,
  command,
  children,
}: {
  title: string;
  command?: string;
  children: ReactNode;
}) {
  return (
    <Paper withBorder px="md" py={56}>
      <Stack align="center" gap="xs" ta="center">
        <Text fw={600}>{title}</Text>
        <Text c="dimmed" size="sm" maw={520}>
          {children}
        </Text>
        {command && (
          <Code block className="wraps">
            {command}
          </Code>
        )}
      </Stack>
    </Paper>
  );
}

export function Problem({ error }: { error: { message: string } | null }) {
  if (!error) return null;
  return (
    <Alert color="red" icon={<CircleAlert size={18} />} className="wraps">
      {error.message}
    </Alert>
  );
}

/** Keeps showing the last reply under an error, so that a hiccup does not blank the page. */
export function Loaded<Reply>({
  query,
  children,
}: {
  query: UseQueryResult<Reply>;
  children(reply: Reply): ReactNode;
}) {
  const error = useLastError(query);
  return (
    <>
      <Problem error={error} />
      {query.data === undefined ? !error && <Skeleton h={120} /> : children(query.data)}
    </>
  );
}

/** A query without data forgets its error each time it asks again, which would make the message flicker. */
export function useLastError({ error, isSuccess }: UseQueryResult<unknown>): Error | null {
  const last = useRef(error);
  if (error || isSuccess) last.current = error;
  return last.current;
}
