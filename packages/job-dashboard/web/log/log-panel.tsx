import { ActionIcon, Button, Group, Text, TextInput } from "@mantine/core";
import { useDebouncedValue, useHotkeys } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { ChevronDown, ChevronUp, Download, Search } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import type { LogMatches } from "../../src/api.js";
import type { JobPanelProps } from "../job/panels.js";
import { jobPath, request } from "../shell/api.js";
import { formatBytes, formatNumber } from "../shell/format.js";
import { Panel, Problem } from "../shell/parts.js";
import { useLogEnd } from "./use-rows.js";
import { VISIBLE_ROWS, Viewport } from "./viewport.js";

/** A search reads the whole log, so that of a running job is repeated sparingly. */
const SEARCH_AGAIN_MS = 3000;

export function LogPanel({ id, hasEnded }: JobPanelProps) {
  const latest = useLogEnd(id, hasEnded);
  const [top, setTop] = useState<number | null>(null);
  const [typed, setTyped] = useState("");
  const [search] = useDebouncedValue(typed, 200);
  const [position, setPosition] = useState(0);
  const searchBox = useRef<HTMLInputElement>(null);
  useHotkeys([["/", () => searchBox.current?.focus()]]);

  const { data: matches, error } = useQuery<LogMatches>({
    queryKey: ["log search", id, search, hasEnded],
    queryFn: ({ signal }) =>
      request(jobPath(id, `/logs/search?text=${encodeURIComponent(search)}`), { signal }),
    enabled: search !== "",
    refetchInterval: hasEnded ? false : SEARCH_AGAIN_MS,
  });
  const count = matches?.rows.length ?? 0;
  const currentMatch = matches?.rows[position];
  const reveal = (row?: number) => row !== undefined && setTop(row - VISIBLE_ROWS / 2);
  useEffect(() => {
    if (currentMatch !== undefined) setTop(currentMatch - VISIBLE_ROWS / 2);
  }, [currentMatch]);
  function step(by: number) {
    if (count === 0) return;
    const next = (position + by + count) % count;
    setPosition(next);
    reveal(matches?.rows[next]);
  }

  const lines = latest ? latest.endRow - latest.firstRow : 0;
  const dropped = latest?.start ? `, after ${formatBytes(latest.start)} that are no longer kept` : "";
  const tools = (
    <Group gap={6} wrap="nowrap" miw={0}>
      <Text size="xs" c="dimmed" role="status" style={{ whiteSpace: "nowrap" }}>
        {matches &&
          (count > 0
            ? `${formatNumber(position + 1)} of ${formatNumber(count)}${matches.truncated ? "+" : ""}`
            : "No match")}
      </Text>
      <TextInput
        ref={searchBox}
        type="search"
        size="xs"
        w={160}
        miw={70}
        aria-label="Search the log"
        aria-keyshortcuts="/"
        placeholder="Search"
        leftSection={<Search size={14} />}
        value={typed}
        onChange={(event) => {
          setTyped(event.currentTarget.value);
          setPosition(0);
        }}
        onKeyDown={(event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1)}
      />
      <ActionIcon
        variant="default"
        size={30}
        aria-label="Previous match"
        disabled={count === 0}
        onClick={() => step(-1)}
      >
        <ChevronUp size={16} />
      </ActionIcon>
      <ActionIcon
        variant="default"
        size={30}
        aria-label="Next match"
        disabled={count === 0}
        onClick={() => step(1)}
      >
        <ChevronDown size={16} />
      </ActionIcon>
      <Button variant="default" size="xs" flex="none" disabled={top === null} onClick={() => setTop(null)}>
        {hasEnded ? "End" : "Follow"}
      </Button>
      <ActionIcon
        component="a"
        href={jobPath(id, "/logs/raw")}
        download={`${id}.log`}
        variant="default"
        size={30}
        aria-label="Download the log"
      >
        <Download size={16} />
      </ActionIcon>
    </Group>
  );
  return (
    <Panel
      title="Log"
      note={lines > 0 && `${formatNumber(lines)} ${lines === 1 ? "line" : "lines"}${dropped}`}
      actions={lines > 0 && tools}
    >
      <Problem error={error} />
      {latest && lines > 0 ? (
        <Viewport
          id={id}
          latest={latest}
          top={top}
          onTop={setTop}
          search={search}
          currentMatch={currentMatch}
        />
      ) : (
        <Text size="sm" c="dimmed">
          {!latest
            ? "Loading…"
            : hasEnded
              ? "The job ended before it ran, so it has no log."
              : "The log appears here when the job starts."}
        </Text>
      )}
    </Panel>
  );
}
