import { Button, Group, Modal, NumberInput, SimpleGrid, Textarea, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useLocation } from "wouter";
import type { SubmitRequest } from "../../src/api.js";
import { policyToMetadata } from "../../src/policy-keys.js";
import { request } from "../shell/api.js";
import { Form, Problem } from "../shell/parts.js";
import { jobLink } from "./status.js";

function parseVariable(line: string): [name: string, value: string] {
  const [, name, , value] = /^(?:export +)?([^=\s]+) *= *(["']?)(.*)\2$/.exec(line) ?? [];
  if (!name) throw new Error(`Variables: write "${line}" as NAME=value.`);
  return [name, value];
}

function requestOf(form: FormData): SubmitRequest {
  const text = (name: string) => String(form.get(name)).replaceAll("\r\n", "\n").trim();
  const number = (name: string) => (text(name) ? Number(text(name)) : undefined);
  const lines = (name: string) =>
    text(name)
      .split("\n")
      .map((line) => line.trim())
      .filter((line) => line && !line.startsWith("#"));
  const [variables, pip, gigabytes] = [lines("variables"), lines("pip"), number("memory")];
  return {
    entrypoint: text("command"),
    submission_id: text("id") || undefined,
    runtime_env: {
      env_vars: variables.length > 0 ? Object.fromEntries(variables.map(parseVariable)) : undefined,
      pip: pip.length > 0 ? { packages: pip } : undefined,
    },
    entrypoint_num_cpus: number("cpus"),
    entrypoint_num_gpus: number("gpus"),
    entrypoint_memory: gigabytes && Math.round(gigabytes * 1e9),
    metadata: policyToMetadata({
      priority: number("priority"),
      maxRetries: number("retries"),
      timeoutSeconds: number("timeout"),
    }),
  };
}

export function SubmitDialog({ opened, onClose }: { opened: boolean; onClose(): void }) {
  const [, navigate] = useLocation();
  const { mutate, error, isPending } = useMutation({
    mutationFn: async (form: FormData) =>
      request<{ submission_id: string }>("api/jobs/", { json: requestOf(form) }),
    onSuccess: ({ submission_id }) => navigate(jobLink(submission_id)),
  });
  return (
    <Modal opened={opened} onClose={onClose} title="Submit a job" size="lg">
      <Form onSubmit={mutate}>
        <Textarea
          name="command"
          label="Command"
          description="Runs in a shell on the node. To upload a folder, use pollen job submit --working-dir."
          placeholder="python train.py --epochs 3"
          required
          data-autofocus
          autosize
          minRows={2}
          spellCheck={false}
          className="code-field"
        />
        <TextInput name="id" label="Id" placeholder="Generated" autoComplete="off" />
        <SimpleGrid cols={{ base: 2, xs: 3 }} spacing="sm">
          <NumberInput name="cpus" label="CPUs" min={0} placeholder="0" />
          <NumberInput name="gpus" label="GPUs" min={0} placeholder="0" />
          <NumberInput name="memory" label="Memory, GB" min={0} placeholder="0" />
          <NumberInput name="priority" label="Priority" placeholder="0" />
          <NumberInput name="retries" label="Retries" min={0} allowDecimal={false} placeholder="0" />
          <NumberInput name="timeout" label="Timeout, s" min={0} placeholder="None" />
        </SimpleGrid>
        <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
          <Textarea
            name="variables"
            label="Variables"
            placeholder="NAME=value, one a line"
            autosize
            minRows={2}
            spellCheck={false}
            className="code-field"
          />
          <Textarea
            name="pip"
            label="pip packages"
            placeholder="One a line"
            autosize
            minRows={2}
            spellCheck={false}
            className="code-field"
          />
        </SimpleGrid>
        <Problem error={error} />
        <Group justify="flex-end" gap="xs">
          <Button variant="default" onClick={onClose}>
            Cancel
          </Button>
          <Button type="submit" loading={isPending} aria-keyshortcuts="Control+Enter">
            Submit
          </Button>
        </Group>
      </Form>
    </Modal>
  );
}
