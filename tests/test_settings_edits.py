"""One key of a JSON5 file changes, and nothing else does."""

import json
import random
import re

import json5
import pytest

from oneira import OneiraError
from oneira.config.edit import with_item, with_key, without_item, without_key

KEYS = {"a": ["a", "'a'", '"a"', r'"\u0061"'], "b-c": ["'b-c'", '"b-c"'], "é$": ["é$", '"é$"']}
ATOMS = ["1", "-.5e3", "0xF", "null", "true", "'// }'", r'"\"{, /*"', r"'\\'", "'a\\\nb'", "'a:'"]
SPACES = ["", "", " ", "\n", "\n  ", "\n\n\t", "\u00a0", " // note{} '}}\n", '/* note{} \n",}} */']
VALUES = [False, 'it\'s "x" \\ é\n\u2028', 7, ["x", {"y": None}], {}]


def document(chance):
    def gap():
        return chance.choice(SPACES).format(chance.getrandbits(32))

    def listed(items, opening, closing):
        trailing = f",{gap()}" if items and chance.random() < 0.5 else ""
        inside = ",".join(f"{gap()}{item}{gap()}" for item in items)
        return f"{opening}{inside or gap()}{trailing}{closing}"

    def block(depth):
        keys = chance.choices(list(KEYS.values()), k=chance.randrange(4))
        return listed([f"{chance.choice(k)}{gap()}:{gap()}{value(depth)}" for k in keys], "{", "}")

    def value(depth):
        if depth == 0 or chance.random() < 0.4:
            return chance.choice(ATOMS)
        return block(depth - 1) if chance.random() < 0.8 else listed([value(depth - 1)], "[", "]")

    text = chance.choice(["", "\ufeff"]) + gap() + block(2) + gap()
    return text.replace("\n", chance.choice(["\n", "\r\n", "\r\n", "\n", "\r"]))


def read(text):
    return json5.loads(text.lstrip("\ufeff"))


def holder(tree, keys):
    for key in keys[:-1]:
        if not isinstance(tree.get(key), dict):
            tree[key] = {}
        tree = tree[key]
    return tree


def notes(text):
    return re.findall(r"note\d+", text)


def test_any_edit_of_any_file():
    chance = random.Random(4)
    for _ in range(120):
        text, value = document(chance), chance.choice(VALUES)
        keys = chance.choices(list(KEYS), k=chance.randint(1, 3))
        expected, edited = read(text), with_key(text, keys, value)
        holder(expected, keys)[keys[-1]] = value
        assert read(edited) == expected, (text, keys)
        assert edited[0] == text[0]
        if "\r\n" in text:
            assert "\n" not in edited.replace("\r\n", "")
        # Only a comment inside a list or a block that is replaced may go.
        added = with_key(edited, [*keys[:-1], "new"], "@")
        assert notes(without_key(added, [*keys[:-1], "new"])) == notes(added) == notes(edited)
        assert with_key(added, [*keys[:-1], "new"], "#") == added.replace("@", "#")
        listed = with_item(with_key(edited, keys, [1]), keys, value)
        holder(expected, keys)[keys[-1]] = [value]
        assert read(without_item(listed, keys, 0)) == expected, (listed, keys)
        del holder(expected, keys)[keys[-1]]
        assert read(without_key(edited, keys)) == expected, (edited, keys)


@pytest.mark.parametrize("indent", [None, 2, 4, "\t"])
@pytest.mark.parametrize("tree", [{}, {"a": 1}, {"a": {"b": [1, 2]}, "c": {}}])
def test_json_stays_json_and_an_added_key_leaves_no_trace(tree, indent):
    text = json.dumps(tree, indent=indent)
    edited = with_key(text, ["new", "key"], True)
    assert json.loads(edited) == tree | {"new": {"key": True}}
    if indent and tree:
        assert edited == json.dumps(json.loads(edited), indent=indent)
    assert without_key(edited, ["new"]) == text


@pytest.mark.parametrize("text", ["", "\ufeff", "// mine", "/* mine */\r\n"])
def test_a_file_with_no_settings_yet(text):
    edited = with_key(text, ["a", "b"], 1)
    assert (read(edited), edited.startswith(text)) == ({"a": {"b": 1}}, True)


@pytest.mark.parametrize("text", ["{a: ", "[1]", "{a: 'b}", "{} {}", "/* open", "'", "{" * 5000])
def test_a_broken_file_is_refused(text):
    with pytest.raises(OneiraError, match=r"JSON5|one object"):
        with_key(text, ["a"], 1)
