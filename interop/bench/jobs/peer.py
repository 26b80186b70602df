"""Times the server in RAY_API_SERVER_ADDRESS through Ray's own SDK, and prints the timings as JSON."""

import asyncio
import json
import time

from ray.job_submission import JobSubmissionClient

ECHOES = 5
BURST = 16
LINES = 40

client = JobSubmissionClient()


def run_echoes(count):
    """Seconds from the first submission until all have ended."""
    started = time.perf_counter()
    jobs = [client.submit_job(entrypoint=f"echo {index}$((6 * 7))") for index in range(count)]
    for job in jobs:
        while not client.get_job_status(job).is_terminal():
            # Sees the end within 2% of the time, without taking the cores from a slow server.
            time.sleep((time.perf_counter() - started) / 50)
    seconds = time.perf_counter() - started
    for index, job in enumerate(jobs):
        assert client.get_job_status(job).value == "SUCCEEDED"
        assert f"{index}42" in client.get_job_logs(job).splitlines()
    return seconds


async def line_delays():
    """Seconds from each print to its arrival, once the follower has had time to connect."""
    job = client.submit_job(entrypoint=f"sleep 2; for i in $(seq {LINES}); do date +@%s.%N; sleep 0.05; done")
    delays = []
    async for part in client.tail_job_logs(job):
        now = time.time()
        delays += [now - float(line[1:]) for line in part.splitlines() if line.startswith("@")]
    assert len(delays) == LINES
    return delays


first = run_echoes(1)
echoes = [run_echoes(1) for _ in range(ECHOES)]
delays = asyncio.run(line_delays())
print(json.dumps({"first": first, "echoes": echoes, "delays": delays, "burstRate": BURST / run_echoes(BURST)}))
