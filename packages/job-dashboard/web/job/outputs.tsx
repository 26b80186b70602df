import { Anchor, Button, Code, Image, Modal, Stack, Table, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { OutputFile, OutputListing, TensorPreview } from "../../src/api.js";
import { jobPath, send, usePolled } from "../shell/api.js";
import { formatBytes, formatNumber } from "../shell/format.js";
import { Loaded, Panel } from "../shell/parts.js";
import { TensorTable } from "../shell/tensor-table.js";
import type { JobPanelProps } from "./panels.js";

const FILES_PER_STEP = 50;
const TEXT_PREVIEW_BYTES = 64_000;

const fileUrl = (id: string, route: string, path: string) =>
  jobPath(id, `/${route}/${path.split("/").map(encodeURIComponent).join("/")}`);

export function OutputsPanel({ id, hasEnded }: JobPanelProps) {
  const { data } = usePolled<OutputListing>(jobPath(id, "/outputs"), {
    isFinal: () => hasEnded,
    version: hasEnded,
  });
  const [shown, setShown] = useState(FILES_PER_STEP);
  const [previewed, setPreviewed] = useState<OutputFile>();
  const files = data?.files ?? [];
  return (
    <Panel
      title="Outputs"
      note={data?.truncated && `only the first ${formatNumber(files.length)} files are listed`}
    >
      {files.length === 0 && (
        <Text size="sm" c="dimmed">
          Files that the job writes to <Code>$POLLEN_OUTPUT_DIR</Code> appear here.
        </Text>
      )}
      <Table horizontalSpacing={0}>
        <Table.Tbody>
          {files.slice(0, shown).map((file) => (
            <Table.Tr key={file.path}>
              <Table.Td>
                <Anchor href={fileUrl(id, "outputs", file.path)} download size="sm" className="wraps">
                  {file.path}
                </Anchor>
              </Table.Td>
              <Table.Td ta="right" c="dimmed" w={80} style={{ whiteSpace: "nowrap" }}>
                {formatBytes(file.bytes)}
              </Table.Td>
              <Table.Td ta="right" w={80}>
                <Button
                  size="compact-xs"
                  variant="default"
                  aria-label={`Preview ${file.path}`}
                  onClick={() => setPreviewed(file)}
                >
                  Preview
                </Button>
              </Table.Td>
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
      {files.length > shown && (
        <Button variant="default" size="xs" mt="xs" onClick={() => setShown(4 * shown)}>
          Show more of {formatNumber(files.length)} files
        </Button>
      )}
      <Modal opened={!!previewed} onClose={() => setPreviewed(undefined)} title={previewed?.path} size={1000}>
        {previewed && <Preview id={id} file={previewed} />}
      </Modal>
    </Panel>
  );
}

function Preview({ id, file }: { id: string; file: OutputFile }) {
  if (/\.(npy|safetensors)$/i.test(file.path))
    return <TensorsPreview url={fileUrl(id, "tensors", file.path)} />;
  const url = fileUrl(id, "outputs", file.path);
  if (/\.(png|jpe?g|gif|webp|svg)$/i.test(file.path))
    return <Image src={url} alt={file.path} fit="contain" mah="70vh" />;
  return file.bytes > 0 ? (
    <TextPreview url={url} bytes={file.bytes} />
  ) : (
    <Text size="sm">The file is empty.</Text>
  );
}

function TensorsPreview({ url }: { url: string }) {
  const query = usePolled<TensorPreview[]>(url, { isFinal: () => true });
  return (
    <Loaded query={query}>
      {(tensors) => (
        <Stack>
          {tensors.map((tensor) => (
            <TensorTable key={tensor.name} {...tensor} />
          ))}
        </Stack>
      )}
    </Loaded>
  );
}

function TextPreview({ url, bytes }: { url: string; bytes: number }) {
  const headers = { range: `bytes=0-${TEXT_PREVIEW_BYTES - 1}` };
  const query = useQuery({ queryKey: [url], queryFn: async () => (await send(url, { headers })).text() });
  const ending = bytes > TEXT_PREVIEW_BYTES ? "\n… Download the file for the rest." : "";
  return (
    <Loaded query={query}>
      {(text) =>
        text.includes("\0") ? (
          <Text size="sm">This is not text. Click the file's name to download it.</Text>
        ) : (
          <pre className="listing">{text + ending}</pre>
        )
      }
    </Loaded>
  );
}
