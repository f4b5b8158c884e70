import os
import subprocess
import sys


def test_running_a_model_starts_no_telemetry(tmp_path):
    """ONNX Runtime's uploader begins by writing a device id and its queue of events under the home folder."""
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    homes = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(tmp_path))
    program = "import sparring_bridge.formats.onnx_model as m; print(m.onnxruntime.__version__)"
    assert subprocess.check_output([sys.executable, "-c", program], env=kept | homes)
    assert not list(tmp_path.iterdir())
