"""An extender on loopback. The first part of a path says how it behaves; any other path is not found."""

import json
import re
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Go words a timeout in either way, depending on which of its two timers fires first.
TIMED_OUT = re.compile(r"Client\.Timeout exceeded|context deadline exceeded")


class Extender(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self._scheme = "https" if certificate else "http"
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        # A behaviour that is listed here really binds, with the extender's arguments. The others only report success.
        self.binds = {}
        self.closing = threading.Event()
        # Each call is recorded as (behaviour, verb, the Pod's namespace).
        self.calls = []
        self.pods = []
        # Each function says whether its behaviour refuses every node for a Pod.
        self.refuses = {}
        # Each function says whether its behaviour answers with an error for a Pod.
        self.fails = {"error": lambda pod: True}

    def entry(self, behaviour, **fields):
        verbs = fields if "bindVerb" in fields else {"filterVerb": "filter", **fields}
        return {"urlPrefix": f"{self._scheme}://127.0.0.1:{self.server_port}/{behaviour}", **verbs}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        _, behaviour, verb = self.path.split("/")
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        pod = asked.get("Pod")
        self.server.calls.append((behaviour, verb, pod["metadata"]["namespace"] if pod else asked["PodNamespace"]))
        self.server.pods += [pod] if pod else []
        if behaviour in self.server.refuses:
            is_refused = self.server.refuses[behaviour](pod)
            refusal = {"FailedNodes": {node["metadata"]["name"]: "refused" for node in asked["Nodes"]["items"]}}
            self._answer(200, refusal if is_refused else {"Nodes": asked["Nodes"]})
            return
        if behaviour == "hang":
            self.server.closing.wait(30)
        if behaviour not in ("ok", *self.server.fails, *self.server.binds) or verb not in (
            "filter",
            "prioritize",
            "bind",
        ):
            self._answer(404, {})
        elif behaviour in self.server.binds:
            self._answer(200, {"Error": self.server.binds[behaviour](asked) or ""})
        elif behaviour != "ok" and self.server.fails[behaviour](pod):
            self._answer(500, {})
        else:
            self._answer(200, {"Nodes": asked.get("Nodes")} if verb == "filter" else {})

    def _answer(self, code, body):
        with suppress(OSError):  # The scheduler may have given up.
            self.send_response(code)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running_extender(certificate=None):
    with Extender(certificate) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
