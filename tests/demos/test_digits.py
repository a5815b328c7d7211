import re
import runpy
from pathlib import Path


def test_the_convolutional_network_reads_digits(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[2] / "demos/digits.py"), run_name="__main__")
    assert float(re.search(r"accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) > 96
    assert (tmp_path / "digits.png").read_bytes()[:4] == b"\x89PNG"
