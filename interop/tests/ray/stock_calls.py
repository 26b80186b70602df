"""Calls the server in RAY_API_SERVER_ADDRESS through Ray's own CLI and SDK, and prints what it saw as JSON."""

import asyncio
import json
import os
import re
import subprocess
import time
import zipfile
from pathlib import Path

from ray.job_submission import JobSubmissionClient

client = JobSubmissionClient()
seen = {}


def own_lines(log):
    """Ray's own lines land among a job's, in varying order."""
    return [line for line in log.splitlines() if line.startswith(">")]


def wait(job, statuses=("SUCCEEDED", "FAILED", "STOPPED")):
    while client.get_job_status(job).value not in statuses:
        time.sleep(0.05)


def details(job):
    wait(job)
    info = client.get_job_info(job)
    return {
        **info.dict(include={"type", "status", "entrypoint", "submission_id", "metadata", "error_type", "driver_exit_code"}),
        "runtime_env": info.runtime_env,
        "message": info.message.splitlines()[0],
        "quoted": own_lines(info.message),
        "has_times": info.start_time <= info.end_time,
        "log": own_lines(client.get_job_logs(job)),
    }


def error_of(call):
    try:
        call()
    except Exception as error:
        status = re.search(r"status code (\d+)", str(error))
        phrase = re.search(r"does not exist|already exists|non-terminal state", str(error))
        return [type(error).__name__, status and status[1], phrase and phrase[0]]


def cli(*args, **env):
    done = subprocess.run(["ray", "job", *args], capture_output=True, text=True, env={**os.environ, **env})
    verdicts = re.findall(r"Job '[\w-]+' (?:submitted successfully|succeeded|failed|was stopped|deleted successfully)", done.stdout)
    ids = sorted(set(re.findall(r"submission_id='([\w-]+)'", done.stdout)))
    return {"code": done.returncode, "log": own_lines(done.stdout), "verdicts": verdicts, "ids": ids}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


def wheel(folder, name):
    path = folder / f"{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for file, content in {
            f"{name}.py": f"NAME = '{name}'",
            f"{name}-1.0.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
            f"{name}-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{name}-1.0.dist-info/RECORD": "",
        }.items():
            archive.writestr(zipfile.ZipInfo(file), content)
    return str(path)


async def tail(job):
    return "".join([part async for part in client.tail_job_logs(job)])


root = Path(os.environ["SCRATCH"])
write(
    root,
    {
        "project/main.py": "import os, tools, shipped\nprint('>', sorted(n for n in os.listdir() if n[0] != '_'), tools.NAME, shipped.NAME)",
        "project/.gitignore": "*.bin",
        "project/weights.bin": "",
        "project/notes.md": "",
        "small/only.py": "",
        "tools/__init__.py": "NAME = 'tools'",
    },
)
jobs = {
    "order": dict(entrypoint="echo '>out'; echo '>err' >&2; echo '>é'", metadata={"team": "a"}),
    "fails": dict(entrypoint="echo '>why'; exit 3"),
    "variables": dict(
        entrypoint='echo ">$A|$B|$PYTHONUNBUFFERED"',
        runtime_env={"env_vars": {"A": "one", "B": "${NOT_SET}$RAY_USAGE_STATS_ENABLED"}},
        entrypoint_num_cpus=0.5,
        entrypoint_memory=1000,
    ),
    "uploads": dict(
        entrypoint="python main.py",
        runtime_env={
            "working_dir": str(root / "project"),
            "py_modules": [str(root / "tools"), wheel(root, "shipped")],
            "excludes": ["*.md"],
        },
    ),
    "pip": dict(
        entrypoint="python -c 'import installed, ray; print(\">\", installed.NAME, ray.__version__)'",
        runtime_env={"pip": ["--no-index", wheel(root, "installed")]},
    ),
    "sleeps": dict(entrypoint="echo '>up'; sleep 600"),
}
for name, fields in jobs.items():
    seen[f"submit {name}"] = client.submit_job(submission_id=name, **fields)
seen["tail"] = own_lines(asyncio.run(tail("order")))

while not own_lines(client.get_job_logs("sleeps")):
    time.sleep(0.05)
seen["running"] = client.get_job_info("sleeps").message
seen["duplicate"] = error_of(lambda: client.submit_job(entrypoint="true", submission_id="sleeps"))
seen["delete running"] = error_of(lambda: client.delete_job("sleeps"))
seen["stop"] = client.stop_job("sleeps")
for name in jobs:
    seen[name] = details(name)
for call in [client.get_job_info, client.get_job_logs, client.stop_job, client.delete_job]:
    seen[f"{call.__name__} unknown"] = error_of(lambda: call("unknown"))
seen["delete"] = client.delete_job("variables")
seen["list"] = sorted(job.submission_id for job in client.list_jobs())
seen["wrong token"] = error_of(lambda: JobSubmissionClient(headers={"Authorization": "Bearer wrong"}))

seen["cli succeeds"] = cli("submit", "--submission-id=a", f"--working-dir={root / 'small'}", "--", "sh", "-c", "echo '>' *.py")
seen["cli fails"] = cli("submit", "--submission-id=b", "--", "sh", "-c", "exit 5")
seen["cli no wait"] = cli("submit", "--submission-id=c", "--no-wait", "--", "sleep", "600")
wait("c", ["RUNNING"])
for args in ["stop c", "status b", "logs a", "delete b", "status b", "list"]:
    seen.setdefault(f"cli {args}", []).append(cli(*args.split()))
print(json.dumps(seen))
