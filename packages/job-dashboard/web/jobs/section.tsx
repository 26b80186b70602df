import { useState } from "react";
import { useLocation } from "wouter";
import { JobPage } from "../job/job-page.js";
import { type Filter, JobList } from "./job-list.js";

export function JobsSection() {
  // Kept here, so that the list is as it was after a look at one job.
  const [filter, setFilter] = useState<Filter>({ search: "", pages: [] });
  const id = useLocation()[0].slice("/jobs/".length);
  return id ? (
    <JobPage key={id} id={decodeURIComponent(id)} />
  ) : (
    <JobList filter={filter} onFilter={setFilter} />
  );
}
