"""`--status-file`, and the file of arguments with which a program starts a trainer."""

import json
from pathlib import Path

from tests.support.commands import quick, sparring

STATUS = Path("status.json")


def test_a_finished_run_has_the_figures_of_its_result_and_arguments_in_a_file_stay_text():
    name = "it's a ü 跑 @run"
    lines = ["--mock=match ", f"--run-id={name}", "", "--json", f"--status-file={STATUS}", *quick()]
    Path("arguments.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    result = sparring("learn", "@arguments.txt").json["behaviors"]["Match"]
    status = json.loads(STATUS.read_bytes())
    (behavior,) = status["behaviors"]
    assert status["state"] == "finished" and Path(status["report"]).parent.name == name
    assert all(behavior[key] == result[key] for key in ("steps", "score", "verdict"))
    assert Path(behavior["model"]).samefile(result["best_model"]) and len(behavior["curve"]) > 1


def test_a_failure_before_training_is_told_too():
    refusal = sparring("learn", "absent.yaml", f"--status-file={STATUS}").refusal
    status = json.loads(STATUS.read_bytes())
    assert status["state"] == "failed" and "absent.yaml" in status["message"] and status["message"] in refusal


def test_a_file_of_arguments_that_is_absent_is_named():
    assert "absent.txt must be a UTF-8 file" in sparring("learn", "@absent.txt").refusal
