import { Button, Center, Code, Container, Loader, PasswordInput, Text } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useCallback, useEffect, useState } from "react";
import { isSignedOut, queries, request, SESSION, usePolled } from "./api.js";
import { Form, Panel, Problem, useLastError } from "./parts.js";

async function signIn(token: string): Promise<void> {
  // A header can carry nothing else, and no token has anything else.
  const sendable = token.trim().replace(/[^ -~]/g, "?");
  await request("api/authenticate", { method: "POST", headers: { authorization: `Bearer ${sendable}` } });
  await queries.resetQueries();
}

export async function signOut(): Promise<void> {
  await request("api/authenticate", { method: "DELETE" });
  await queries.resetQueries();
}

/** Shows its children once the browser has the cookie. A link ending in `#token=...` signs in by itself. */
export function SignInGate({ children }: { children: ReactNode }) {
  const session = usePolled(SESSION, { isFinal: () => true });
  const { mutate, isPending, error } = useMutation({ mutationFn: signIn });
  const sessionError = useLastError(session);
  const [token, setToken] = useState("");
  const takeTokenFromLink = useCallback(() => {
    const linked = new URLSearchParams(location.hash.slice(1)).get("token");
    if (!linked) return;
    location.replace("#/jobs");
    mutate(linked);
  }, [mutate]);
  useEffect(takeTokenFromLink, [takeTokenFromLink]);
  useWindowEvent("hashchange", takeTokenFromLink);

  if (session.data && !isSignedOut(session.error)) return children;
  if (!session.isFetched || (isPending && !token)) {
    return (
      <Center h="100dvh">
        <Loader aria-label="Loading" />
      </Center>
    );
  }
  return (
    <Container component="main" size={440} pt="15vh">
      <Panel title="Sign in to Pollen">
        <Form onSubmit={() => mutate(token)}>
          <Text size="sm" c="dimmed">
            Open the link that <Code>pollen serve</Code> printed, or paste its token. If the node was started
            with <Code>RAY_AUTH_TOKEN</Code>, that is the token.
          </Text>
          <PasswordInput
            label="Token"
            required
            autoFocus
            value={token}
            onChange={(event) => setToken(event.currentTarget.value)}
            error={isSignedOut(error) ? "That is not this node's token." : error?.message}
          />
          {!isSignedOut(sessionError) && <Problem error={sessionError} />}
          <Button type="submit" loading={isPending}>
            Sign in
          </Button>
        </Form>
      </Panel>
    </Container>
  );
}
