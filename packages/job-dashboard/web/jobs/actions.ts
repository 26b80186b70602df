import { useMutation } from "@tanstack/react-query";
import { useLocation } from "wouter";
import { jobPath, queries, request } from "../shell/api.js";
import { jobLink } from "./status.js";

export type Action = "stop" | "rerun" | "delete";

/** Runs an action, and goes to where its result is. */
export function useJobAction() {
  const [, navigate] = useLocation();
  return useMutation({
    async mutationFn({ action, id }: { action: Action; id: string }) {
      if (action === "delete") {
        await request(jobPath(id), { method: "DELETE" });
        return navigate("/jobs");
      }
      const { submission_id } = await request<{ submission_id?: string }>(jobPath(id, `/${action}`), {
        method: "POST",
      });
      if (submission_id) navigate(jobLink(submission_id));
      else void queries.invalidateQueries();
    },
  });
}
