import { Text } from "@mantine/core";

const SHOWN_CHARACTERS = 8;

/** Ids all start alike. Their end tells them apart, and `pollen` commands take it in place of the whole. */
export const shortId = (id: string) => `…${id.slice(-SHOWN_CHARACTERS)}`;

export function PeerId({ id }: { id: string }) {
  return (
    <Text span size="sm" ff="monospace" title={id} style={{ whiteSpace: "nowrap" }}>
      {shortId(id)}
    </Text>
  );
}
