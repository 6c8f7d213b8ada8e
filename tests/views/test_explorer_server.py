import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from browsing import serving
from places import SAMPLES

import fmltool
from fmltool.views.explorer import FollowedFile

TIPPER = SAMPLES / "tipper.fml"
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def address():
    with serving(TIPPER) as url:
        yield urlsplit(url)


def fetch(address, path, body=None, headers=JSON):
    connection = HTTPConnection(address.netloc)
    connection.request("GET" if body is None else "POST", path, body, headers)
    with connection.getresponse() as response:
        answer = response.status, response.read()
    connection.close()
    return answer


def ask(address, path, **question):
    version = json.loads(fetch(address, "/system")[1])["version"]
    status, body = fetch(address, path, json.dumps({"version": version} | question))
    return status, json.loads(body)


def test_numbers_are_the_engines(address):
    tipper, values = fmltool.load(TIPPER), {"food": 8, "service": 3}
    _, inference = ask(address, "/inference", values=values)
    assert inference["outputs"][0]["value"] == tipper(values)["tip"]
    _, surface = ask(address, "/surface", values=values, over=["food", "service"], output="tip")
    assert surface["rows"][12][32] == pytest.approx(tipper(values)["tip"])


def test_it_answers_to_loopback_names_only(address):
    assert address.hostname == "127.0.0.1"
    assert fetch(address, "/system", headers={"Host": f"localhost:{address.port}"})[0] == 200
    for path in ("/", "/system"):
        assert fetch(address, path, headers={"Host": "example.test"})[0] == 400


@pytest.mark.parametrize("path", ["/tipper.fml", "/fan.fml", "/../server.py", "/page/"])
def test_it_serves_no_other_file(address, path):
    assert fetch(address, path)[0] == 404


@pytest.mark.parametrize(
    ("path", "question"),
    [
        ("/inference", {"values": {"food": 1}}),
        ("/inference", {"values": {"food": "much", "service": 1}}),
        ("/inference", {"values": [1, 2]}),
        ("/terms", {"variable": "wine"}),
        ("/surface", {"values": {"food": 1, "service": 1}, "over": [], "output": "tip"}),
        ("/surface", {"values": {"food": 1, "service": 1}, "over": ["tip"], "output": "tip"}),
    ],
)
def test_a_bad_question_gets_a_message(address, path, question):
    status, answer = ask(address, path, **question)
    assert (status, list(answer)) == (400, ["error"])


def test_questions_are_json_about_the_present_file(address):
    assert fetch(address, "/inference", "{}", {"Content-Type": "text/plain"})[0] == 415
    assert fetch(address, "/inference", "{")[0] == 400
    assert ask(address, "/inference", version="old")[0] == 409


def test_a_file_that_goes_and_comes_back_is_followed(tipper_with):
    file = FollowedFile(tipper_with({}))
    sound = file.current()
    assert file.current() is sound
    file.path.unlink()
    assert (file.current().stale, file.current().system) == (True, sound.system)
    tipper_with({'"tipper"': '"mended"'})
    assert (file.current().errors, file.current().system.name) == ((), "mended")


def test_the_command_reports_a_missing_file_and_a_busy_port(run, address):
    missing = run("explore", "missing.fml", "--no-browser")
    assert (missing.exit_code, missing.stderr) == (1, "error: missing.fml: is not a file\n")
    busy = run("explore", TIPPER, "--no-browser", "--port", address.port)
    assert busy.exit_code == 1
    assert f"port {address.port} cannot be used" in busy.stderr
