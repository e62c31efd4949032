import sys

import numba
import pytest

from globalfit.cli.progress import showing_progress
from samplers.engine import Progress


@pytest.mark.parametrize("terminal", [True, False])
def test_bar_on_a_terminal_and_few_lines_in_a_log(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with showing_progress() as progress:
        progress(Progress("search", 0.0, ""))
        for fraction in (0.25, 0.5, 0.75):
            progress(Progress("sampling", fraction, "ESS 100/400"))
    printed = capsys.readouterr().err
    assert "search" in printed and "25%" in printed and "ESS 100/400" in printed
    assert ("\r" in printed, "75%|" in printed) == (terminal, terminal)
    assert terminal or len(printed.splitlines()) == 2


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    double = numba.njit(lambda x: 2 * x)
    for announcements in (1, 0):
        with showing_progress():
            double(1), double(1.0)
        assert capsys.readouterr().err.count("Compiling") == announcements
