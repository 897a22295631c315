"""`cliffless doctor FILE.dll`, on any system."""

import random

import pytest
from pe_image import X86, image


def place(cli, name, **tables):
    path = cli.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(image(**tables))


def problems(cli, name="app/top.dll", **environment):
    done = cli("doctor", name, status=(0, 1), **environment)
    lines = [line[9:] for line in done.stdout.splitlines() if line.startswith("PROBLEM")]
    assert done.returncode == bool(lines) and ("nothing is missing" in done.stdout) != bool(lines)
    return lines


def test_each_missing_library_and_function_is_named_with_who_wants_it(cli):
    place(cli, "app/top.dll", imports={"Middle.DLL": ["there", "gone", 1, 7], "absent.dll": ["f"]})
    place(cli, "app/middle.dll", exports={"there": None}, imports={"deep.dll": ["g"]})
    gone, ordinal, absent, deep = problems(cli)
    assert gone.startswith("top.dll needs the function gone, which")
    assert gone.lower().endswith("middle.dll lacks")
    assert ordinal.startswith("top.dll needs the function #7,")
    assert absent == "top.dll needs absent.dll, which was not found"
    assert deep == "Middle.DLL needs deep.dll, which was not found"


def test_libraries_may_need_each_other_and_windows(cli):
    system = {"KERNEL32.dll": ["Sleep"], "api-ms-win-crt-heap-l1-1-0.dll": ["malloc"]}
    place(cli, "app/top.dll", exports={"a": None}, imports={"other.dll": ["b"], **system})
    place(cli, "app/other.dll", exports={"b": None}, imports={"top.dll": ["a"]})
    assert problems(cli) == []


def test_a_name_that_only_resembles_an_api_set_is_not_trusted(cli):
    place(cli, "app/top.dll", imports={"api-client.dll": ["f"], "api-ms-\\..\\user32.dll": ["f"]})
    assert ["was not found" in line for line in problems(cli)] == [True, True]


def test_forwarded_functions_are_followed(cli):
    forwards = {"a": "real.a", "b": "real.b", "c": "nowhere.c", "d": "front.d", "e": "real.#1"}
    place(cli, "app/top.dll", imports={"front.dll": list(forwards)})
    place(cli, "app/front.dll", exports=forwards)
    place(cli, "app/real.dll", exports={"a": None})
    lacking, nowhere, circle = problems(cli)
    assert lacking.startswith("front.dll needs the function b,") and "real.dll lacks" in lacking
    assert nowhere == "front.dll needs nowhere.dll, which was not found"
    assert "the function d," in circle


def test_the_search_order(cli):
    far = cli.folder / "far away é"
    path = {"WINEPATH": f"Z:{far}"} if cli.on_windows else {"PATH": f"/usr/bin::{far}"}
    place(cli, "app/top.dll", imports={"helper.dll": ["f"]})
    place(cli, "far away é/helper.dll", exports={"f": None})
    assert "not found" in problems(cli)[0]
    assert problems(cli, **path) == []
    place(cli, "app/helper.dll", exports={"f": None}, machine=X86)
    assert "is for 32-bit x86" in problems(cli)[0]
    assert problems(cli, **path) == []
    place(cli, "app/helper.dll", exports={"older": None})
    assert "the function f," in problems(cli, **path)[0]


def test_a_32_bit_library(cli):
    place(cli, "app/top.dll", imports={"helper.dll": ["f", 1, 2]}, machine=X86)
    place(cli, "app/helper.dll", exports={"f": None}, machine=X86)
    (problem,) = problems(cli)
    assert "the function #2," in problem


def test_what_is_loaded_later_is_only_noted(cli):
    place(cli, "top.dll", delayed={"lazy.dll": ["f"]})
    assert "top.dll may later need lazy.dll" in cli("doctor", "top.dll").stdout


def test_a_damaged_dependency_is_a_finding(cli):
    place(cli, "app/top.dll", imports={"\x1b[2J.dll": ["f"], "helper.dll": ["f"]})
    (cli.folder / "app/helper.dll").write_bytes(image(exports={"f": None})[:-1])
    hostile, damaged = problems(cli)
    assert "\\x1b[2J.dll" in hostile and "cut short" in damaged


WHOLE = image({"a.dll": ["f", 3]}, {"g": None, "h": "a.h"}, {"b.dll": ["i"]})


def patched(offset, data):
    return WHOLE[:offset] + data + WHOLE[offset + len(data) :]


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"", "does not start with MZ"),
        (b"<html>Not found</html>", "does not start with MZ"),
        (WHOLE[:100], "cut short"),
        (WHOLE[:-1], "cut short"),
        (patched(0x3C, b"\xff\xff\xff\xff"), "cut short"),
        (patched(0x40, b"NE"), "PE header is missing"),
        (patched(0x58, b"\0\0"), "neither 32 nor 64"),
        (patched(0xD0, b"\0\0\0\x7f"), "points outside"),
        (patched(0x214, b"\xff\xff\xff\xff"), "too many"),
    ],
    ids=range(9),
)
def test_a_damaged_file_gets_a_clear_error(cli, contents, words):
    (cli.folder / "bad.dll").write_bytes(contents)
    message = cli("doctor", "bad.dll", status=2).stderr
    assert "bad.dll is damaged" in message and words in message


def test_random_damage_is_survived(cli):
    chance = random.Random(1)
    names = [f"{number}.dll" for number in range(600)]
    for name in names:
        damaged = bytearray(WHOLE)
        for _ in range(chance.randint(1, 12)):
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 1, 16, 127, 128, 255])
        (cli.folder / name).write_bytes(damaged)
    place(cli, "top.dll", imports={name: ["g", "h"] for name in names})
    assert 100 < sum("cannot be loaded" in line for line in problems(cli, "top.dll")) < 500
