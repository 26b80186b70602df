import { Button, Group, Stack, Text, Textarea } from "@mantine/core";
import type { TensorInfo } from "@pollen-ml/model-runtime";
import { useMutation } from "@tanstack/react-query";
import type { Trial, TrialResponse } from "../../src/job/pages/api.js";
import { Fact, Facts, Form, formatDuration, Panel, Problem, request, TensorTable } from "../kit.js";

export const describeType = ({ dtype, shape }: TensorInfo) => `${dtype} [${shape.join(", ")}]`;

function hint({ dtype, optional }: TensorInfo): string {
  if (dtype === "BYTES") return 'A text, or several as ["one", "two"]';
  return `Numbers such as [[1, 2], [3, 4]]${optional ? "" : ". Empty sends ones."}`;
}

export function TrialPanel({ url, inputs }: { url: string; inputs: readonly TensorInfo[] }) {
  const { mutate, data, error, isPending } = useMutation({
    mutationFn: (form: FormData) => request<Trial>(url, { json: Object.fromEntries(form) }),
  });
  return (
    <Panel title="Try it">
      <Form onSubmit={mutate}>
        {inputs.map((input) => (
          <Textarea
            key={input.name}
            name={input.name}
            label={input.name}
            description={describeType(input) + (input.optional ? ", optional" : "")}
            placeholder={hint(input)}
            className="code-field"
            spellCheck={false}
            autosize
            maxRows={8}
          />
        ))}
        <Group>
          <Button type="submit" loading={isPending} aria-keyshortcuts="Control+Enter">
            Run
          </Button>
          <Text size="sm" c="dimmed" role="status">
            {data && `Answered in ${formatDuration(data.durationMs)}`}
            {data?.truncated && `, and cancelled after ${data.responses.length} responses`}
          </Text>
        </Group>
        <Problem error={error} />
        {data &&
          Array.from(data.responses.entries(), ([number, response]) => (
            <Response key={number} {...response} />
          ))}
      </Form>
    </Panel>
  );
}

function Response({ outputs, parameters }: TrialResponse) {
  return (
    <Stack gap="sm">
      {outputs.map((tensor) => (
        <TensorTable key={tensor.name} {...tensor} />
      ))}
      <Facts>
        {Object.entries(parameters).map(([name, value]) => (
          <Fact key={name} label={name}>
            {value}
          </Fact>
        ))}
      </Facts>
    </Stack>
  );
}
