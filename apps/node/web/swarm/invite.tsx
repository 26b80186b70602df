import { Alert, Button, Code, Modal, Stack, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { INVITE_PATH, type InviteReply } from "../../src/swarm/status.js";
import { Problem, request } from "../kit.js";
import { relative } from "../status.js";

export function InviteButton() {
  const { mutate, reset, data, error, isPending } = useMutation({
    mutationFn: () => request<InviteReply>(relative(INVITE_PATH), { json: {} }),
  });
  return (
    <>
      <Button loading={isPending} onClick={() => mutate()}>
        Invite a node
      </Button>
      <Modal opened={!!(data ?? error)} onClose={reset} title="Invite a node" size="lg">
        <Problem error={error} />
        {data && (
          <Stack gap="sm">
            <Text size="sm">
              Run this on the other node. Whoever has the line can join, so keep it private.
            </Text>
            <Code block className="wraps" style={{ userSelect: "all" }}>
              pollen serve --join {data.invite}
            </Code>
            {data.notice && <Alert color="orange">Note: {data.notice}.</Alert>}
          </Stack>
        )}
      </Modal>
    </>
  );
}
