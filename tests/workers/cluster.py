"""Real servers and real workers, each a process of its own."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

from tests.harness import ROOT, descendants, wait_for

PROGRAMS = ROOT / ".cache/servers/bin"
BRIDGE = "10.77.0.1"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as one:
        return one.getsockname()[1]


def ip(*words):
    subprocess.run(["ip", *map(str, words)], check=True)


class Process:
    def __init__(self, command, log, environment, **options):
        self.command, self._log, self._environment, self._options = command, log, environment, options
        self.start()

    def start(self):
        with self._log.open("a") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **self._options}
            self.popen = subprocess.Popen(
                list(map(str, self.command)), env=self._environment, cwd=self._log.parent, **options
            )

    @property
    def log(self):
        return self._log.read_text()

    def wait_until(self, condition):
        wait_for(lambda: self.popen.poll() is not None or condition(), 120)
        assert self.popen.poll() is None, self.log

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Temporal(Process):
    def __init__(self, folder, host):
        port = free_port()
        self.address = f"{host}:{port}"
        # It calls itself on loopback. The bridge, the only other interface, is in the test's own network.
        options = (
            "--ip",
            "0.0.0.0" if host == BRIDGE else host,
            "--port",
            port,
            "--headless",
            "--db-filename",
            folder / "temporal.db",
        )
        command = [PROGRAMS / "temporal", "server", "start-dev", *options]
        environment = {"HOME": str(folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        super().__init__(command, folder / "temporal.log", environment)

    def start(self):
        before = self.log.count("Metrics:") if self._log.exists() else 0
        super().start()
        self.wait_until(lambda: self.log.count("Metrics:") > before)


class Bucket(Process):
    url = "s3://runs-bucket/team"

    def __init__(self, folder, host):
        ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
        self._filer = f"http://{host}:{ports['filer']}"
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://{host}:{ports['s3']}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "dummy-id",
            "AWS_SECRET_ACCESS_KEY": "dummy-store-secret",
        }
        keys = {"accessKey": "dummy-id", "secretKey": "dummy-store-secret"}
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (folder / "weed").mkdir()
        options = [f"-{name}.port={port}" for name, port in ports.items()]
        options += [f"-{name}.port.grpc={free_port()}" for name in ports]
        options += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false", "-dir=weed"]
        options += [f"-ip={host}", f"-ip.bind={host}", "-master.volumeSizeLimitMB=64", "-volume.max=100"]
        super().__init__([PROGRAMS / "weed", "server", *options], folder / "weed.log", {"HOME": str(folder)})
        self.wait_until(self._make_bucket)

    def _make_bucket(self):
        with contextlib.suppress(OSError):
            host, _, port = self.variables["AWS_ENDPOINT_URL"].removeprefix("http://").partition(":")
            socket.create_connection((host, int(port))).close()
            making = urllib.request.Request(f"{self._filer}/buckets/runs-bucket/", method="POST")
            return urllib.request.urlopen(making).status == 201

    def names(self, run):
        from obstore.store import S3Store

        settings = {name.lower(): text for name, text in self.variables.items() if "HTTP" not in name}
        store = S3Store.from_url(self.url, config=settings, client_options={"allow_http": True})
        return [one["path"] for one in store.list(f"runs/{run}").collect()]


class Worker(Process):
    @property
    def name(self):
        return re.search(r"worker: (\S+) is ready", self.log)[1]

    def ready(self):
        self.wait_until(lambda: "is ready" in self.log)
        return self

    def runs(self, text):
        """Whether one of its commands has that in its command line."""
        for pid in descendants(self.popen.pid):
            with contextlib.suppress(OSError):
                if text.encode() in Path(f"/proc/{pid}/cmdline").read_bytes():
                    return True
        return False


class Cluster(contextlib.ExitStack):
    """With `networked`, each worker has a network namespace of its own, and the servers are on a bridge.

    No worker sees the folders in `apart`.
    """

    def __init__(self, folder, *, apart=(), networked=False):
        super().__init__()
        self.folder, self._apart, self._networked = folder, apart, networked
        self.store, self.variables, self.workers = str(folder / "store"), {}, []
        self._host = BRIDGE if networked else "127.0.0.1"
        if networked:
            assert {name for _, name in socket.if_nameindex()} == {"lo"}, "start this with bin/test-workers"
            ip("link", "add", "bridge0", "type", "bridge")
            self.callback(ip, "link", "delete", "bridge0")
            ip("address", "add", f"{BRIDGE}/24", "dev", "bridge0")
            ip("link", "set", "bridge0", "up")
        self.server = Temporal(folder, self._host)
        self.callback(self.server.kill)

    @property
    def flags(self):
        return ("--temporal", self.server.address, "--store", self.store)

    def use_bucket(self):
        self.bucket = Bucket(self.folder, self._host)
        self.callback(self.bucket.kill)
        self.store, self.variables = self.bucket.url, self.bucket.variables

    def start_worker(self, *flags, variables=None, program=("-m", "flowrun")):
        """It has a home of its own. Wait for it with `ready()`."""
        number = len(self.workers) + 2
        (home := self.folder / f"worker{number}").mkdir()
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), **self.variables, **(variables or {})}
        command = [sys.executable, *program, "worker", *self.flags, *flags]
        steps = [f"mount -t tmpfs none '{folder}'" for folder in self._apart]
        if self._networked:
            steps += ["echo unshared", "read linked", f"ip address add 10.77.0.{number}/24 dev eth0"]
            steps += ["ip link set eth0 up", "ip link set lo up"]
        if steps:
            script = " && ".join([*steps, 'exec "$@"'])
            command = ["unshare", "--mount", *["--net"] * self._networked, "sh", "-c", script, "sh", *command]
        worker = Worker(command, home / "log", environment, stdin=subprocess.PIPE)
        self.callback(worker.kill)
        if self._networked:
            worker.wait_until(lambda: "unshared" in worker.log)
            end = f"veth{worker.popen.pid}"
            ip("link", "add", end, "type", "veth", "peer", "name", "eth0", "netns", worker.popen.pid)
            ip("link", "set", end, "master", "bridge0", "up")
            worker.popen.stdin.write(b"\n")
        worker.popen.stdin.close()
        worker.home = home
        self.workers.append(worker)
        return worker

    def stop_workers(self):
        """Gently, since the server would go on handing calls to one that was killed in mid-poll."""
        for worker in self.workers:
            worker.popen.terminate()
        for worker in self.workers:
            if worker.popen.poll() is None:
                wait_for(lambda one=worker: "draining" in one.log or one.popen.poll() is not None)
                worker.popen.terminate()
            worker.popen.wait(60)
