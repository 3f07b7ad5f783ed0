"""Serves the playground on the loopback interface. A request cannot make the server read a file."""

import json
import re
import threading
import webbrowser
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, ValidationError

from isa_sim.api import Program
from isa_sim.claims.clauses import COMPILER_FLAG_KIND
from isa_sim.claims.ports import Port
from isa_sim.debugger import create_trace, html
from isa_sim.debugger.counterexample_slice import get_flag_clauses, list_counterexamples
from isa_sim.debugger.initial_state import InitialState, format_assignment, format_override_assignments
from isa_sim.debugger.run_factory import create_run
from isa_sim.debugger.tracing import Trace
from isa_sim.runtime.input_parser import parse_inputs
from isa_sim.support import bundled_programs, limits
from isa_sim.support.errors import Error
from isa_sim.support.source import Source

DEFAULT_PROGRAM = "aphrodite/u4b8_to_f16_interleaved"
_HOST = "127.0.0.1"
_VERIFY_TIMEOUT_SECONDS = 10.0


class _PlaygroundRequest(BaseModel):
    """The JSON body of a POST to `/trace` or `/verify`."""

    name: str
    text: str
    inputs: dict[str, str] = {}
    overrides: list[str] = []
    lane: int = 0
    block: int | None = None
    thread: int | None = None
    is_initial_program: bool = False  # the text derives from the command-line program, whose inputs apply
    is_source_edit: bool = False  # the ports may have changed, so invalid inputs are dropped


@lru_cache(maxsize=8)
def _assemble_source(text: str) -> Program:
    return Program(Source("<playground>", text), None, directory=None)


def _build_editable_source(program: Program) -> str:
    """Return the source of `program`, with the clauses from command-line flags appended as `//@` lines."""
    text = program.source.text
    for clause in get_flag_clauses(program):
        if clause.kind == COMPILER_FLAG_KIND:  # the playground runs no compiler
            continue
        if clause.kind in ("target", "entry"):
            text = re.sub(rf"//@\s*{clause.kind}\b.*", "", text)
        text = f"{text.rstrip()}\n//@ {clause}\n"
    return text


def build_verdict_data(program: Program) -> dict[str, Any]:
    """Verify `program`, and return the verdict and the counterexamples as JSON data for the page."""
    try:
        report = program.verify(timeout=_VERIFY_TIMEOUT_SECONDS)
    except Error as error:
        has_claim = program.clauses.get_by_kind("expect", "refute")
        return {"verdict": "error" if has_claim else "no claim", "text": str(error), "counterexamples": []}
    counterexamples = [
        {
            "inputs": {
                name: format_assignment(name, bits).partition("=")[2]
                for name, bits in counterexample.inputs.items()
            },
            "overrides": format_override_assignments(counterexample),
            "lane": counterexample.lane or 0,
            **(counterexample.thread._asdict() if counterexample.thread else {}),
        }
        for counterexample in list_counterexamples(report)
    ]
    return {"verdict": report.verdict, "text": str(report), "counterexamples": counterexamples}


class PlaygroundServer(ThreadingHTTPServer):
    """Serves a page that starts with `initial_trace`, and traces and verifies edits to `program`."""

    def __init__(self, program: Program, initial_trace: Trace, port: int = 0) -> None:
        self._initial_program = program
        self.initial_trace, self.initial_text = initial_trace, _build_editable_source(program)
        self.lock = threading.Lock()  # programs and their compiled state are shared between requests
        playground_data = {
            "bundled_programs": list(bundled_programs.get_bundled_paths()),
            "editable_source": self.initial_text,
        }
        page_data = html.build_page_data(initial_trace.run, initial_trace.iter_json_objects())
        self.page = html.render_page(page_data | playground_data)
        try:
            super().__init__((_HOST, port), _RequestHandler)
        except OSError as error:
            raise Error(f"cannot listen on port {port}: {error.strerror}") from None
        self.allowed_hosts = [f"{name}:{self.server_port}" for name in (_HOST, "localhost")]
        self.url = f"http://{self.allowed_hosts[0]}/"

    def _get_program(self, request: _PlaygroundRequest) -> Program:
        return self._initial_program if request.text == self.initial_text else _assemble_source(request.text)

    def handle_verify(self, request: _PlaygroundRequest) -> dict[str, Any]:
        return build_verdict_data(self._get_program(request))

    def handle_trace(self, request: _PlaygroundRequest) -> dict[str, Any]:
        program = self._get_program(request)
        bindings, initial_state = program.bindings, self.initial_trace.run.initial_state
        initial_arrays = {
            _get_port_signature(port): array
            for port, array in initial_state.inputs.items()
            if request.is_initial_program
        }
        reusable_arrays = {
            port.name: initial_arrays[_get_port_signature(port)]
            for port in bindings.inputs
            if _get_port_signature(port) in initial_arrays
        }
        arrays = reusable_arrays if bindings.code.wave_size == initial_state.bindings.code.wave_size else {}
        for name, text in request.inputs.items():
            try:
                arrays |= parse_inputs([f"{name}={text}"], bindings.inputs, may_read_files=False)
            except Error:
                if not request.is_source_edit:
                    raise
        lane = request.lane % bindings.code.wave_size if request.is_source_edit else request.lane
        state = InitialState.from_arrays(bindings, arrays, request.overrides, lane)
        try:
            run = create_run(program, state.select_thread(request.block, request.thread))
        except Error:
            if not request.is_source_edit or request.block is None:
                raise
            run = create_run(program, state)  # the edit may have removed the selected thread
        trace = create_trace(run, self.initial_trace.max_steps)
        return html.build_page_data(run, trace.iter_json_objects()) | {"program": request.name}


def _get_port_signature(port: Port) -> object:
    return port.name, port.format, port.shape


class _RequestHandler(BaseHTTPRequestHandler):
    """Routes same-origin requests to the `PlaygroundServer`."""

    server: PlaygroundServer
    timeout = 60

    def log_message(self, format: str, *args: Any) -> None:
        """Suppress the request log."""

    def _send_text(self, status: HTTPStatus, text: str, content_type: str = "text/plain") -> None:
        body = text.encode("utf-8", "replace")
        self.send_response(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        with suppress(ConnectionError):  # the client has disconnected
            self.end_headers()
            self.wfile.write(body)

    def _send_json(self, status: HTTPStatus, body: dict[str, Any]) -> None:
        self._send_text(status, json.dumps(body), "application/json")

    def _reject_foreign_request(self) -> bool:
        """Send 403 and return True unless the request comes from the playground page.

        The Origin check blocks cross-site requests, and the Host check blocks DNS rebinding.
        """
        host, origin = self.headers["Host"], self.headers["Origin"]
        is_same_origin = origin == f"http://{host}" or (origin is None and self.command == "GET")
        if host in self.server.allowed_hosts and is_same_origin:
            return False
        self._send_text(
            HTTPStatus.FORBIDDEN, f"Forbidden: the Host and Origin headers must match {self.server.url}"
        )
        return True

    def do_GET(self) -> None:
        if self._reject_foreign_request():
            return
        name = unquote(self.path).removeprefix("/programs/")
        if self.path == "/":
            self._send_text(HTTPStatus.OK, self.server.page, "text/html")
        elif self.path.startswith("/programs/") and name in bundled_programs.get_bundled_paths():
            self._send_text(HTTPStatus.OK, Source.from_file(bundled_programs.get_bundled_paths()[name]).text)
        else:
            self._send_text(HTTPStatus.NOT_FOUND, "Not found: unknown request path.")

    def do_POST(self) -> None:
        if self._reject_foreign_request():
            return
        handler = {"/trace": self.server.handle_trace, "/verify": self.server.handle_verify}.get(self.path)
        content_length = self.headers.get("Content-Length", "")
        if handler is None:
            self._send_text(HTTPStatus.NOT_FOUND, "Not found: unknown request path.")
        elif not re.fullmatch(r"[0-9]{1,12}", content_length) or int(content_length) > limits.MAX_FILE_BYTES:
            message = f"`Content-Length` must be 0 to {limits.MAX_FILE_BYTES:,}, got {content_length!r}"
            self._send_json(HTTPStatus.BAD_REQUEST, {"error": message})
        else:
            try:
                request = _PlaygroundRequest.model_validate_json(self.rfile.read(int(content_length)))
                with self.server.lock:
                    self._send_json(HTTPStatus.OK, handler(request))
            except ValidationError as error:
                self._send_json(HTTPStatus.BAD_REQUEST, {"error": f"bad request: {error.errors()[0]['msg']}"})
            except Error as error:
                self._send_json(HTTPStatus.OK, {"error": str(error)})


def serve_playground(program: Program, initial_trace: Trace, port: int, opens_browser: bool) -> None:
    """Serve the playground for `program` on `port` until the user presses Ctrl-C."""
    with PlaygroundServer(program, initial_trace, port) as server, suppress(KeyboardInterrupt):
        print(f"The playground is at {server.url} until you press Ctrl-C.", flush=True)
        if opens_browser:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
