import json
import shutil
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from browsing import serving
from places import SAMPLES

import fmltool
from fmltool import designer
from fmltool.designer.session import Session
from fmltool.views.explorer import scenes

TIPPER = SAMPLES / "tipper.fml"
VALUES = {"food": 8, "service": 3}
NEW_RULE = "if food is delicious then tip is generous"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with serving(shutil.copy(TIPPER, tmp_path_factory.mktemp("served"))) as url:
        yield urlsplit(url)


def fetch(address, path, body=None, headers=()):
    connection = HTTPConnection(address.netloc)
    connection.request("GET" if body is None else "POST", path, body, dict(headers))
    with connection.getresponse() as response:
        answer = response.status, response.read()
    connection.close()
    return answer


def ask(address, request, **query):
    version = json.loads(fetch(address, f"{address.path}state", "{}")[1])["version"]
    status, body = fetch(address, address.path + request, json.dumps({"version": version} | query))
    return status, json.loads(body)


class Client:
    """Keeps a session's last state, as the page does."""

    def __init__(self, path):
        self.session, self.state = Session(path), {"version": None}
        self("state")

    def __call__(self, request, **query):
        answer = self.session.answer(request, self.state["version"], **query)
        self.state |= answer if "version" in answer else {}
        return answer

    def edit(self, name, *arguments):
        return self("edit", name=name, arguments=arguments)

    @property
    def rules(self):
        return [rule["text"] for rule in self.state["design"]["rules"]]


def test_numbers_are_the_engines(address):
    surface = {"over": ["food", "service"], "output": "tip", "held": VALUES}
    _, view = ask(address, "view", values=VALUES, surface=surface)
    assert view["outputs"][0]["value"] == pytest.approx(fmltool.load(TIPPER)(VALUES)["tip"])
    assert view["surface"][12][32] == pytest.approx(view["outputs"][0]["value"])


@pytest.mark.parametrize(("name", "body"), [("", None), ("dom.js", None), ("state", "{}")])
def test_every_request_needs_the_secret_and_our_own_host_and_origin(address, name, body):
    right = address.path + name
    assert address.hostname == "127.0.0.1"
    assert fetch(address, right, body, {"Origin": f"http://{address.netloc}"})[0] == 200
    assert fetch(address, right, body, {"Host": f"localhost:{address.port}"})[0] == 200
    for path in (f"/{name}", f"{address.path[:-2]}/{name}", f"/%C3%A9/{name}"):
        assert fetch(address, path, body)[0] in (307, 403)
    for header in ({"Host": "example.test"}, {"Origin": "http://example.test"}, {"Origin": "null"}):
        assert fetch(address, right, body, header)[0] == 403


@pytest.mark.parametrize("name", ["tipper.fml", "..", "..%2Fscenes.py", "page/dom.js"])
def test_it_serves_no_other_file(address, name):
    assert fetch(address, address.path + name)[0] == 404


@pytest.mark.parametrize(
    ("request_name", "query"),
    [
        ("view", {"values": {"food": 1}, "surface": None}),
        ("view", {"values": {"food": "much", "service": 1}, "surface": None}),
        ("view", {"values": VALUES, "surface": {"over": ["tip"], "output": "tip", "held": VALUES}}),
        ("terms", {"variable": "wine"}),
        ("edit", {"name": "save", "arguments": ["other.fml"]}),
        ("edit", {"name": "with_rules", "arguments": [NEW_RULE], "version": -1}),
        ("download", {"suffix": "/../other.fml"}),
        ("save", {"path": "other.fml"}),
        ("_commit", {"system": None}),
        ("fit", {}),
    ],
)
def test_a_bad_request_gets_a_message(address, request_name, query):
    status, answer = ask(address, request_name, **query)
    assert (status, bool(answer["error"])) == (400, True)


def test_uploads_are_limited_and_must_be_tables(address, monkeypatch):
    monkeypatch.setattr(designer, "MOST_TABLE_BYTES", 100)
    assert fetch(address, f"{address.path}table?file=a.csv", "x" * 101)[0] == 413
    assert fetch(address, f"{address.path}table?file=a.png", "x")[0] == 400


def test_a_file_that_goes_breaks_and_comes_back_is_followed(tipper_with):
    path = tipper_with({})
    client = Client(path)
    path.unlink()
    assert not client("state")["exists"]
    tipper_with({">good<": ">god<"})
    assert "'god'" in client("state")["errors"][0]
    assert client("save")["conflict"]
    assert ">god<" in path.read_text()
    tipper_with({'"tipper"': '"fixed"'})
    assert client("state")["system"]["title"] == "fixed"
    assert (client.state["errors"], client.state["conflict"]) == ([], False)


def test_save_asks_even_if_no_poll_has_seen_the_change(tmp_path):
    client = Client(path := tmp_path / "new.fml")
    client.edit("with_variable", "input", "x", [0, 1], ["low", "high"])
    path.write_text("someone else's")
    assert client("save")["conflict"]
    assert path.read_text() == "someone else's"
    assert not client("save", overwrite=True)["conflict"]
    assert fmltool.load(path).input_names == ("x",)


def test_another_format_is_saved_beside_itself_under_a_free_name(tmp_path):
    fmltool.load(TIPPER).save(path := tmp_path / "tipper.fis")
    (taken := tmp_path / "tipper.fml").write_text("another file")
    before, client = path.read_bytes(), Client(path)
    for _ in range(2):
        client.edit("with_rules", NEW_RULE)
        assert client("save")["file"] == "tipper-2.fml"
    assert (path.read_bytes(), taken.read_text()) == (before, "another file")
    assert len(fmltool.load(tmp_path / "tipper-2.fml").rules) == 5
    assert len(list(tmp_path.iterdir())) == 3


def test_a_drag_is_no_edit(tipper_with):
    client, dragged = Client(tipper_with({})), ["service", "poor", [0, 0, 3, 9]]
    value = client("view", values=VALUES, surface=None, dragged=dragged)["outputs"][0]["value"]
    assert value == pytest.approx(fmltool.load(TIPPER).with_term(*dragged)(VALUES)["tip"])
    assert not client("state")["undo"]


@pytest.mark.parametrize("kind", ["input", "output", "tsk", "tsukamoto"])
def test_a_term_takes_every_shape_that_is_offered(tipper_with, kind):
    client = Client(tipper_with({}))
    client.edit("with_variable", kind, "new", [-0.002, 0.005], ["a", "b", "c"])

    def variable():
        return next(v for v in client.state["design"]["variables"] if v["name"] == "new")

    for shape in variable()["shapes"]:
        for term in ("a", "b", "c", "added"):
            client.edit("with_shape", "new", term, shape)
        version, added = client.state["version"], variable()["terms"][-1]
        assert {term["shape"] for term in variable()["terms"]} == {shape}
        assert client.edit("with_numbers", "new", "added", added["numbers"])["version"] == version


def test_rules_are_shown_as_they_were_typed(tipper_with):
    client = Client(tipper_with({}))
    rule = "if not (food is rancid or service is not very good) and food is very very delicious"
    client.edit("with_rules", f"{rule} then tip is cheap with 0.5")
    assert client.rules[-1] == f"{rule} then tip is cheap with 0.5"


def test_a_cell_keeps_its_rules_weight(tipper_with):
    client, cell = Client(tipper_with({})), [["food", "rancid"], ["service", "good"]]
    client.edit("with_rules", "if service is good and food is rancid then tip is cheap with 0.5")
    client.edit("with_cell", cell, "tip", "average")
    assert client.rules[3:] == [
        "if service is good and food is rancid then tip is average with 0.5"
    ]


def test_degrees_keep_their_names_after_a_custom_shape(tipper_with):
    custom = '<fuzzyTerm name="odd"><customShape name="custom_odd"/></fuzzyTerm>'
    path = tipper_with({'<fuzzyTerm name="rancid"': f'{custom}<fuzzyTerm name="rancid"'})
    view = Client(path)("view", values=VALUES, surface=None)
    assert dict(view["degrees"])["food"] == [None, 0, 1]


@pytest.mark.parametrize(("outside", "shown"), [(None, True), ("hold", False), ("extend", False)])
def test_outside_is_shown_only_where_infer_warns(tmp_path, outside, shown):
    fmltool.load(TIPPER).with_outside(outside).save(path := tmp_path / "tipper.fml")
    assert Client(path)("view", values=VALUES | {"food": 11}, surface=None)["outside"] is shown


def test_findings_name_their_rule_or_variable():
    system = fmltool.load(TIPPER).with_rules("if service is good then tip is average")
    found = scenes.findings(system.with_term("food", "rancid", (0, 0, 1, 2)))
    by_code = {each["code"]: each for each in found}
    assert (by_code["gap"]["variable"], by_code["gap"]["gaps"]) == ("food", [(2, 3)])
    assert by_code["duplicate-rule"]["rule"] == 3
    assert "(#2)" in by_code["duplicate-rule"]["message"]


def test_the_command_reports_a_missing_file_and_a_busy_port(run, address):
    for name, cause in (("missing.fis", "is not a file"), ("no/new.fml", "folder does not exist")):
        missing = run("explore", name, "--no-browser")
        assert (missing.exit_code, cause in missing.stderr) == (1, True)
    busy = run("explore", TIPPER, "--no-browser", "--port", address.port)
    assert busy.exit_code == 1
    assert f"port {address.port} cannot be used" in busy.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGINT to send")
def test_ctrl_c_warns_of_unsaved_work_and_the_secret_is_printed_once(tipper_with):
    command = [sys.executable, "-m", "fmltool", "explore", tipper_with({}), "--no-browser"]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as process:
        address = urlsplit(process.stdout.readline().strip())
        assert "Ctrl-C" in process.stderr.readline()
        ask(address, "edit", name="with_rules", arguments=[NEW_RULE])
        process.send_signal(signal.SIGINT)
        assert "unsaved" in process.stderr.readline() + process.stderr.readline()
        assert ask(address, "state")[1]["modified"]
        process.send_signal(signal.SIGINT)
        assert process.communicate() == ("", "")


def test_a_table_that_does_not_fit_is_named_in_the_message(tipper_with):
    client = Client(tipper_with({}))
    client.session.answer("table", file="wines.csv", data=b"food,tip\n" + b"1,2\n3,4\n" * 9)
    for request in ("fit", "tune"):
        with pytest.raises(fmltool.FmlError, match=r"^wines\.csv.*'service'"):
            client(request)
