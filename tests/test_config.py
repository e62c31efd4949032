from dataclasses import dataclass

import pytest

from globalfit.config import read_config
from globalfit.errors import InputError
from samplers.settings import Settings


@dataclass(frozen=True)
class Inner:
    knots: int = 3
    lines: bool = False


@dataclass(frozen=True)
class Outer:
    band: tuple[float, float] = (1.0, 2.0)
    noise: Inner = Inner(lines=True)


def read(tmp_path, text):
    (tmp_path / "fit.toml").write_text(text, encoding="utf-8")
    return read_config(tmp_path / "fit.toml", sampler=Settings(), model=Outer())


def test_given_values_replace_defaults_and_leave_the_rest(tmp_path):
    text = "\ufeff[sampler]\nchains = 6\n[model]\nband = [3, 4.5]\n[model.noise]\nknots = 9\n"
    assert read(tmp_path, text) == {
        "sampler": Settings(chains=6),
        "model": Outer((3.0, 4.5), Inner(knots=9, lines=True)),
    }


@pytest.mark.parametrize(
    "text, cause",
    [
        ("chains = 4", "unknown setting chains; the known ones are sampler, model"),
        ("[model.noise]\nknot = 4", "unknown setting model.noise.knot; .* model.noise.knots"),
        ("[sampler]\nchains = true", "sampler.chains: .*integer"),
        ("[sampler]\nchains = 1", "chains must be .* at least 2"),
        ("[model]\nband = [1]", "model.band"),
        ("[model]\nband = [1, nan]", "model.band is not a number"),
        ("model = 3", "model: "),
        ("[sampler\n", "not valid TOML.*line 1"),
    ],
)
def test_mistakes_are_refused_by_name(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)
