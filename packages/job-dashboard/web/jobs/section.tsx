import { useState } from "react";
import { JobPage } from "../job/job-page.js";
import { usePathParts } from "../shell/location.js";
import { type Filter, JobList } from "./job-list.js";

export function JobsSection() {
  // Kept here, so that the list is as it was after a look at one job.
  const [filter, setFilter] = useState<Filter>({ search: "", pages: [] });
  const [id] = usePathParts();
  return id ? <JobPage key={id} id={id} /> : <JobList filter={filter} onFilter={setFilter} />;
}
