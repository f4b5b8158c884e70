"""`--model-to`."""

from pathlib import Path

from tests.support.commands import quick, sparring

RUN, TARGET = Path("results/a"), Path("My Game/Assets/Mödels/Match.onnx")


def learn(*flags, **settings):
    return sparring("learn", "--mock=match", "--run-id=a", *flags, *quick(**settings))


def test_the_best_model_replaces_the_file_and_leaves_its_meta_and_loses_no_other_model():
    meta = TARGET.with_name("Match.onnx.meta")
    TARGET.parent.mkdir(parents=True)
    TARGET.write_bytes(b"another model")
    meta.write_bytes(b"guid: 1")
    for flags, steps in ([], 1000), (["--resume"], 2000):
        assert learn(f"--model-to={TARGET.parent}", *flags, max_steps=steps).code == 0
        assert TARGET.read_bytes() == (RUN / "Match.best.onnx").read_bytes()
    assert sorted(TARGET.parent.iterdir()) == [TARGET, meta] and meta.read_bytes() == b"guid: 1"
    assert [path.read_bytes() for path in (RUN / "replaced").iterdir()] == [b"another model"]


def test_an_untrained_model_is_not_put_in_the_game():
    assert learn(f"--model-to={TARGET.parent}", max_steps=20).code == 0
    assert not TARGET.exists()


def test_a_folder_within_the_run_is_refused():
    assert "Give a folder in your Assets" in learn(f"--model-to={RUN}/models").refusal
