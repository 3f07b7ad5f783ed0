"""The HTML trace viewer in headless Chromium, and the playground server."""

import http.client
import json
import shutil
import subprocess
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from support.debugger_samples import CLI_COMMAND, LANES, NIBBLES, WRONG_NIBBLES, run_cli
from support.launch_samples import REVERSE

import isa_sim
from isa_sim.cli.playground_server import PlaygroundServer

INJECTED_MARKUP = "</script></textarea><img src=x onerror=\"document.title='ran'\"><!-- $data & é"
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not path:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    page, console_messages = browser.new_page(), []
    page.on("pageerror", lambda error: console_messages.append(str(error)))
    page.on("console", lambda message: console_messages.append(message.text))
    yield page
    page.close()
    assert console_messages == []


@pytest.fixture(scope="module")
def server():
    with PlaygroundServer(program := isa_sim.assemble(NIBBLES), program.trace(x=0x000F0003)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def send_request(server, method, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.server_port, timeout=60)
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def post_json(server, path, **body):
    body = {"name": "p", "text": NIBBLES} | body
    return json.loads(send_request(server, "POST", path, json.dumps(body), Origin=server.url[:-1])[1])


def locate_values(page, section_id):
    return page.locator(f"#{section_id} .trace-value").last.locator(".value")


def test_saved_page_is_self_contained_and_steps_in_both_directions(page, tmp_path):
    (tmp_path / "p.ptx").write_text(WRONG_NIBBLES)
    assert run_cli("view", tmp_path / "p.ptx", "x=0x000f0003", "-o", tmp_path / "p.html").returncode == 0
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto((tmp_path / "p.html").as_uri())
    expect(page.locator("#badge")).to_have_text("refuted")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".line.current")).to_contain_text("lop3")
    expect(locate_values(page, "operands")).to_have_text(["1039", "1027"])
    written_value = page.locator("#operands .trace-value").last
    expect(written_value.locator(".provenance")).to_have_text(["x[4]", "x[0]"])
    assert "".join(written_value.locator(".bit").all_inner_texts()) == f"{0x640F6403:032b}"
    colors = written_value.locator(".bit").evaluate_all(
        "bits => bits.map(bit => getComputedStyle(bit).backgroundColor)"
    )
    assert len({colors[0], colors[15], colors[31]}) == 3
    page.keyboard.press("End")
    expect(locate_values(page, "registers")).to_have_text(["15", "-5"])
    page.keyboard.press("ArrowLeft")
    expect(locate_values(page, "registers")).to_have_text(["1039", "1027"])
    page.locator(".line", has_text="mov.b32").click()
    expect(page.locator("#step-counter")).to_have_text("step 1 of 3")
    assert requested_urls == [(tmp_path / "p.html").as_uri()]


def test_notebook_output_escapes_user_markup(page):
    program = isa_sim.assemble(f"// {INJECTED_MARKUP}\n{WRONG_NIBBLES}")
    program.name = INJECTED_MARKUP
    page.set_content(program.trace()._repr_html_() + program.verify()._repr_html_())
    frame = page.frame_locator("iframe")
    expect(frame.locator("#name")).to_have_text(INJECTED_MARKUP)
    expect(frame.locator(".line").first).to_contain_text(INJECTED_MARKUP)
    expect(page.locator("code")).to_have_text(INJECTED_MARKUP)
    expect(page.locator("pre")).to_contain_text("backward slice")
    assert (frame.locator("img").count(), page.locator("img").count()) == (0, 0)


def test_playground_edits_update_trace_and_verdict(page, server):
    page.goto(server.url)
    expect(page.locator("#badge")).to_have_text("proved")
    expect(locate_values(page, "outputs")).to_have_text(["7", "-5"])
    page.locator("#inputs button.bit").last.click()
    expect(locate_values(page, "outputs")).to_have_text(["7", "-6"])
    page.locator("#inputs input").fill("1,0,0,0,2,0,0,0")
    page.keyboard.press("Enter")
    expect(locate_values(page, "outputs")).to_have_text(["2", "1"])

    page.click("#edit")
    page.fill("#editor", WRONG_NIBBLES)
    expect(page.locator("#badge")).to_have_text("refuted")
    expect(locate_values(page, "outputs")).to_have_text(["10", "1"])
    page.click("#counterexamples button")
    expect(locate_values(page, "outputs")).to_have_text(["0", "-8"])
    page.fill("#editor", NIBBLES.replace("lop3", f"/* {INJECTED_MARKUP} */ lpo3"))
    expect(page.locator("#error")).to_contain_text("Did you mean `lop3.b32`")
    expect(page.locator("#badge")).to_have_text("error")
    assert page.locator("img").count() == 0

    page.fill("#editor", LANES)
    expect(page.locator("#badge")).to_have_text("proved")
    page.fill("#lane", "9")
    page.keyboard.press("Enter")
    expect(page.locator("#outputs .provenance").first).to_have_text("x[0] in lane 8")


@pytest.mark.parametrize(
    ("name", "element_count"),
    [("ck/f16_to_fp6_gfx950", 32), ("ipu/linear_pipelined", 32), ("aphrodite/u4b8_to_f16", 8)],
)
@pytest.mark.thorough
def test_playground_loads_selected_bundled_program(page, server, name, element_count):
    page.goto(server.url)
    page.select_option("#programs", name)
    expect(page.locator("#name")).to_have_text(name)
    expect(page.locator("#badge")).to_have_text("proved")
    expect(locate_values(page, "outputs")).to_have_count(element_count)
    page.keyboard.press("End")
    assert page.locator("#registers .trace-value").count()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.thorough
def test_playground_selects_thread_and_shows_other_thread_of_race(page, server):
    page.goto(server.url)
    expect(page.locator("#thread")).to_be_hidden()
    page.click("#edit")
    page.fill("#editor", REVERSE)
    expect(page.locator("#target")).to_have_text("sm_90, thread (0, 0) of block 0")
    for name, index in (("block", "1"), ("thread", "33")):
        page.fill(f"#{name}", index)
        page.keyboard.press("Enter")
        expect(page.locator("#target")).to_contain_text("of block 1")
    expect(page.locator("#target")).to_have_text("sm_90, thread (1, 1) of block 1")
    page.click("#last")
    page.click("#back")
    expect(page.locator("#notes")).to_contain_text("mirrored of lane 0 (thread (0, 1))")
    page.fill("#editor", REVERSE.replace("bar.sync 0;", ""))
    expect(page.locator(".fault-step")).to_contain_text("The other thread is thread (31, 1) of block 0")
    page.fill("#editor", NIBBLES)
    expect(page.locator("#target")).to_have_text("sm_80")


def test_server_rejects_foreign_host_and_origin(server):
    body = json.dumps({"name": "p", "text": NIBBLES})
    assert server.server_address[0] == "127.0.0.1"
    assert send_request(server, "GET", "/")[0] == 200
    assert send_request(server, "GET", "/", Host=f"other.invalid:{server.server_port}")[0] == 403
    assert send_request(server, "POST", "/trace", body, Origin=server.url[:-1])[0] == 200
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://other.invalid"}):
        assert send_request(server, "POST", "/trace", body, **headers)[0] == 403


def test_server_reads_no_file_and_starts_no_subprocess(server, tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("a subprocess was started"))
    private_path = tmp_path / "private.yaml"
    private_path.write_text("private file contents")
    for path in (f"/programs/{private_path}", "/programs/../README.md", "/pyproject.toml", "/programs/"):
        assert send_request(server, "GET", path)[0] == 404
    cuda_source = (
        '#include "private.yaml"\n__global__ void k(int *p) { *p = 1; }\n//@ target sm_80\n//@ entry k\n'
    )
    for response in [
        post_json(server, "/trace", text=f"//@ spec {private_path}\n{NIBBLES}"),
        post_json(server, "/trace", inputs={"x": f"@{private_path}"}),
        post_json(server, "/trace", name="k.cu", text=f"//@ include {tmp_path}\n{cuda_source}"),
        post_json(
            server,
            "/trace",
            text=f'//@ target ipu21\n#include "{private_path}"\n.include "{private_path}"\nnop',
        ),
    ]:
        assert "private file" not in response["error"]
    assert "disables nvcc" in post_json(server, "/verify", text=cuda_source)["error"]
    assert "cannot come from a file" in post_json(server, "/trace", inputs={"x": f"@{private_path}"})["error"]


def test_server_returns_error_for_malformed_request(server):
    assert send_request(server, "POST", "/trace", "{", Origin=server.url[:-1])[0] == 400
    assert "bad request" in post_json(server, "/trace", lane="first")["error"]
    assert "`lane` must be between 0 and 0" in post_json(server, "/trace", lane=-1)["error"]


def test_editable_source_includes_flag_clauses():
    program = isa_sim.assemble(NIBBLES, target="sm_90", assume="x[0] > 0")
    with PlaygroundServer(program, program.trace()) as server:
        edited_program = isa_sim.assemble(server.initial_text)
    assert (edited_program.target, edited_program.verify().assumptions) == ("sm_90", ["x[0] > 0"])


def test_view_command_serves_until_terminated():
    with subprocess.Popen(
        [*CLI_COMMAND, "view", "--no-browser"], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            url = next(
                word for word in process.stdout.readline().split() if word.startswith("http://127.0.0.1:")
            )
            connection = http.client.HTTPConnection(url.split("/")[2], timeout=60)
            connection.request("GET", "/")
            assert b"u4b8_to_f16" in connection.getresponse().read()
        finally:
            process.terminate()
