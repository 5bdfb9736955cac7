"""millimon bench names each mistake, and runs nothing."""

import json
import random

import pytest

from tests.e2e.command import millimon

SUITE = """{
  "instances": [
    {"name": "é [a], \\"b\\": {", "compile": "true"},
    {"name": "second", "compile": false,
     "execute": {"command": "true",
                 "timeout_s": 5}}
  ]
}
"""


def complaint(daemon, text):
    path = daemon.folder / "s.json"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    result = millimon(daemon, "bench", "--no-store", path, status=2)
    assert not result.stdout
    return result.stderr.removeprefix(f"millimon: {path}")


@pytest.mark.parametrize("old, new, expected", [
    (": 5", ': "5"', ": instances[1].execute.timeout_s: must be a number"),
    (": 5", ": 1e999", ": instances[1].execute.timeout_s: must be a number"),
    ("timeout_s", "timeout", ": instances[1].execute.timeout: unknown key; here are allowed"),
    ("timeout_s", "command", ": instances[1].execute.command: this key is given twice"),
    ('"timeout_s": 5', '"args": ["a",\n1]', ": instances[1].execute.args[1]: must be a string"),
    ('"timeout_s": 5', '"env": {"A=": ""}', ": instances[1].execute.env.A=: a variable's name"),
    ('"name": "second", ', "", ': instances[1]: needs a "name"'),
    ("second", "x" * 1025, ": instances[1].name: is longer than 1024 bytes"),
    ('"compile": false,', "", ': instances[1]: needs "sources" for CMake'),
    ("false,", 'false, "variants": [{"name": "a"}, {"name": "a"}],',
     ": instances[1].variants[1].name: an earlier one has this name"),
    ("false,", 'false, "variants": [{"name": "a"}, {"name": "b", "execute": false}],',
     ": instances[1]: only some variants"),
    *(('"command": "true",', f'"command": "true{end}", "args": ["a"],',
       ": instances[1].execute.args: cannot follow the execute command")
      for end in (";", " & ", " # it's\\n", "\\n#$@")),
    ('"true",\n                 "timeout_s": 5}',
     '"a;"}, "variants": [{"name": "v", "args": ["a"]}]',
     ": instances[1].variants[0].args: cannot follow"),
    (": 5", ": 5,", ":6:34: this is not valid JSON"),
    ('"true"},', '"true"}', ":4:5: this is not valid JSON"),
    ('"timeout_s"', "timeout_s", ":6:19: this is not valid JSON"),
    ('"timeout_s"', "“timeout_s”", ":6:19: this is not valid JSON"),
    ('"timeout_s"', "// why", ":6:19: this is not valid JSON"),
    ('"true"}', '"true}', ":4:7: this is not valid JSON"),
    ('"true"}', '"true" x}', ":3:51: this is not valid JSON"),
    ("second", r"a\u0000", ":4:16: a string cannot hold"),
    ("second", r"\\\u0000", ":4:17: a string cannot hold"),
    ("second", r"a\.b", ":4:16: this is not valid JSON"),
    ("]\n}", "]", ":8:1: this is not valid JSON"),
    (SUITE, "", ":1:1: this is not valid JSON"),
    (SUITE, "\n[]", ": the suite: must be an object"),
], ids=lambda text: text[:24])
def test_a_mistake_is_named_with_its_place(unstarted, old, new, expected):
    text = SUITE.replace(old, new)
    assert complaint(unstarted, text).startswith(expected)
    assert complaint(unstarted, "\ufeff" + text.replace("\n", "\r\n")).startswith(expected)


def test_encodings(unstarted):
    assert complaint(unstarted, SUITE.encode("utf-16")).startswith(":1:1: this is not UTF-8")
    assert complaint(unstarted, SUITE.encode("latin-1")).startswith(":3:15: this is not UTF-8")
    path = unstarted.folder / "saved.v2.json"
    path.write_bytes(SUITE.replace("\n", "\r\n").encode("utf-8-sig"))
    result = json.loads(millimon(unstarted, "bench", "--no-store", "--json", path).stdout)
    assert result["suite"] == "saved.v2" and result["instances"][0]["name"] == 'é [a], "b": {'


def test_limits(unstarted):
    many = [{"name": str(i)} for i in range(257)]
    assert "1 to 256 items" in complaint(unstarted, json.dumps({"instances": many}))
    assert "1 to 64 items" in complaint(unstarted, json.dumps({"variants": many[:65]}))
    assert "at most 4 MiB" in complaint(unstarted, " " * (5 << 20))
    assert complaint(unstarted, "[" * 100000).startswith(":1:")


def test_any_damage_gets_a_place(unstarted):
    """The suite has a mistake to begin with, so that no damaged command is ever run."""
    draw = random.Random(1)
    for _ in range(30):
        text = bytearray(SUITE.replace("{", '{"x": {}, "y": [[], -1e3, null],', 1).encode())
        at = draw.randrange(len(text))
        text[at:at + draw.randrange(3)] = draw.choices(b'"\\{}[],:\0\1\n\xc3', k=draw.randrange(3))
        _, place, cause = complaint(unstarted, bytes(text)).split(":", 2)
        if place.isdigit():
            assert 1 <= int(place) <= text.count(b"\n") + 1
        else:
            assert "unknown key" in cause


@pytest.mark.parametrize("arguments, expected", [
    ([], "either one suite file or --command"),
    (["a.json", "--command", "true"], "either one suite file or --command"),
    (["xz -1 data"], "a command needs --command"),
    (["--command", ""], "--command is empty"),
    (["--command", "true"] * 65, "at most 64"),
    (["--command", "true", "--runs", "0"], "--runs takes a whole number"),
    (["--command", "true", "--fail-on", "wall,"], "--fail-on takes"),
    (["--command", "true", "--fail-above", "5"], "needs two variants"),
    (["--command", "true"] * 2 + ["--fail-above", "5", "--runs", "1"], "at least 2 runs"),
    (["--command", "true", "--label", "x" * 1025], "at most 1024 bytes"),
])
def test_wrong_usage(unstarted, arguments, expected):
    assert expected in millimon(unstarted, "bench", *arguments, status=2).stderr
