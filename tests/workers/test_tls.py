"""The development server has no TLS, so a relay in front of it has."""

import asyncio
import contextlib
import ssl
import subprocess
import threading

import pytest

pytestmark = pytest.mark.workers


@contextlib.contextmanager
def tls_relay(address, certificate, key):
    """It wants that same certificate of its clients. Gives its port."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, key)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    async def pump(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                writer.write(data)

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*address.split(":"))
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    with asyncio.Runner() as runner:
        done = asyncio.Event()
        server = runner.run(asyncio.start_server(relay, "127.0.0.1", 0, ssl=context))
        (thread := threading.Thread(target=runner.run, args=(done.wait(),))).start()
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            runner.get_loop().call_soon_threadsafe(done.set)
            thread.join()
            server.close()


def test_the_sdks_variables_switch_tls_on(flow, cluster, monkeypatch):
    certificate, key = cluster.folder / "certificate.pem", cluster.folder / "key.pem"
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    making += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run([*making.split(), "-out", certificate, "-keyout", key], check=True)
    variables = {
        "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(certificate),
        "TEMPORAL_TLS_CLIENT_CERT_PATH": str(certificate),
        "TEMPORAL_TLS_CLIENT_KEY_PATH": str(key),
        "TEMPORAL_API_KEY": "dummy-temporal-key",
    }
    with tls_relay(cluster.server.address, certificate, key) as port:
        flags = ("--temporal", f"127.0.0.1:{port}", "--store", cluster.store)
        cluster.start_worker(*flags, variables=variables).ready()
        monkeypatch.setenv("FLOWRUN_OUTAGE_SECONDS", "1")
        assert flow.run("return (await flow.exec('env')).stdout", *flags).code == 4
        monkeypatch.delenv("FLOWRUN_OUTAGE_SECONDS")
        for name, text in variables.items():
            monkeypatch.setenv(name, text)
        printed = flow.cli("resume", "last").result
        cluster.stop_workers()
    assert ("PATH=" in printed, "TEMPORAL" in printed) == (True, False)
    assert b"dummy-temporal-key" not in b"".join(
        one.read_bytes() for one in flow.state.glob("runs/*.sqlite*")
    )
