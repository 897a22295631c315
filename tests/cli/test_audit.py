from pathlib import Path

import pytest

SAMPLE = Path(__file__).parents[3] / "shared/samples/miopen/user/issue3383.HIP.3_2_0.ufdb.txt"
NAIVE = "ConvDirectNaiveConvFwd"
ALGORITHM = "miopenConvolutionFwdAlgoDirect"


def key(batch=1, size=8, channels=4):
    return f"{channels}-{size}-{size}-1x1-4-{size}-{size}-{batch}-0x0-1x1-1x1-0-NCHW-FP32-F"


def record(name, *items):
    return name + "=" + ";".join(f"{s}:{ms},{space},{ALGORITHM}" for s, ms, space in items)


def audit(cli, *lines):
    (report,) = cli.json("audit", "-", stdin="\n".join(lines))
    return report


def test_totals(cli):
    report = audit(
        cli,
        "A title",
        record(key(channels=1), (NAIVE, 90, 0), ("Gemm", 2, 2**33), ("Zero", 0, 0), ("Gemm", 1, 0)),
        f"{key(channels=2)}={ALGORITHM}:{NAIVE},1e0,0,x,not used;{ALGORITHM}:gemm,4,8,rocBlas,y",
        record(key(channels=3).replace("FP32", "INT8"), (NAIVE, 3, 0)),
        record(key(channels=1), ("Later", 1000, 0)),
        key() + "=Torn:1.",
        "garbage",
    )
    expected = {"records": 3, "skipped": 2, "duplicates": 1, "zero_times": 1}
    expected |= {"total_ms": 100, "naive_ms": 94, "best_ms": 6, "naive_won": 1, "naive_only": 1}
    assert {name: report[name] for name in expected} == expected
    assert report["unsupported"] == {"INT8": 1}
    assert report["solvers"][0] == {"solver": NAIVE, "ms": 94, "timed": 3, "wins": 2}
    assert report["workspaces"][0]["workspace_bytes"] == 2**33
    assert report["workspaces"][0]["without_workspace_ms"] == 90
    assert "1 problem with no other solver would fail" in report["advice"][0]["cost"]


def test_advice_prices_the_loss_of_naive(cli):
    advice = audit(cli, record(key(), (NAIVE, 2, 0), ("Gemm", 5, 0)))["advice"][0]
    assert advice["setting"] == "MIOPEN_DEBUG_CONV_DIRECT_NAIVE_CONV_FWD=0"
    assert advice["saves_ms"] == 2 and "3.00 ms" in advice["cost"]


def test_cliffs_are_between_neighbours(cli):
    times = {key(1): 50, key(2): 1, key(4): 2, key(4, 16): 32, key(8, channels=5): 0.1}
    report = audit(cli, *(record(name, ("Gemm", ms, 0)) for name, ms in times.items()))
    found = [(c["along"], c["ratio"], c["slow"]["key"], c["fast"]["key"]) for c in report["cliffs"]]
    assert found == [("batch", 50, key(1), key(2)), ("size", 4, key(4, 16), key(4))]


def test_text_from_files_stays_text(cli):
    line = (
        record(key(), ("A\\<b>\x1b]0\x07\u202e\u00e9", 1, 1)).encode().replace(b"A\\", b"\xffA\\")
    )
    (report,) = cli.json("audit", "-", stdin=line)
    assert report["solvers"][0]["solver"].startswith("\ufffdA\\<b>\x1b]0\x07")
    assert "\\xffA\\<b>\\x1b]0\\x07\\xe2\\x80\\xae\u00e9" in cli("audit", "-", stdin=line).stdout


@pytest.mark.skipif(not SAMPLE.exists(), reason="needs a real find-db")
def test_a_real_find_db(cli):
    (report,) = cli.json("audit", SAMPLE)
    figures = [round(report[name]) for name in ("records", "total_ms", "naive_ms", "best_ms")]
    assert figures == [25, 15305, 14433, 124]
