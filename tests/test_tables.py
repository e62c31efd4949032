import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from globalfit import tables
from globalfit.errors import InputError
from globalfit.spectrum_file import read_spectrum
from globalfit.tables import Column, read_table, write_table

COLUMNS = [Column("Name", required=False, text=True), Column("Frequency", ("Hz",)), Column("SkyX")]
CLEAN = "Name,Frequency,SkyX\nAM CVn,0.00194,-1.5\nHM Cnc,6.22e-3,2\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", ";").replace(".", ","),
        "Frequency of my binaries\n\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("Frequency,SkyX", "FREQUENCY (Hz), sky_x"),
        CLEAN.replace("-1.5", "\N{MINUS SIGN}1.5") + "# a comment\n",
        CLEAN.replace("HM", "Name,Frequency,SkyX\nHM"),
        '# Name  Frequency SkyX\n  "AM CVn"   0.00194 -1.5\n"HM Cnc" 6.22e-3\t2 \n',
        ',SkyX,note,Frequency,Name\n0,-1.5,"a, b",0.00194,AM CVn\n1,2,,0.00622,HM Cnc\n',
        "Name,Frequency,SkyX,note\nAM CVn,0.00194,-1.5,bright\nHM Cnc,6.22e-3,2,\n",
        'Name,Frequency,SkyX,note\nAM CVn,"0,00194",-1.5,"two\nlines"\nHM Cnc,6.22e-3,2,\n',
    ],
)
def test_tables_as_people_save_them(saved, text):
    table = read_table(saved(text), COLUMNS)
    assert {name: values.tolist() for name, values in table.items()} == {
        "Name": ["AM CVn", "HM Cnc"],
        "Frequency": [0.00194, 0.00622],
        "SkyX": [-1.5, 2.0],
    }


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "Frequency, SkyX"),
        (CLEAN.replace("SkyX", "Sky"), r"column\(s\) SkyX"),
        (CLEAN.replace("Name", "frequency"), "Frequency appears 2 times"),
        (CLEAN.replace("Frequency", "Frequency [mHz]"), "in mHz; convert it to Hz"),
        (CLEAN.replace("-1.5", "nan"), "line 2: SkyX is 'nan'"),
        (CLEAN.replace("0.00194", ""), "line 2: Frequency is empty"),
        (CLEAN.replace("0.00194", "0,00194"), "line 2 has 4 values"),
        ("Frequency;SkyX\n1,234;5\n", "'1,234' may mark decimals or thousands"),
        ("Frequency,SkyX\n#DIV/0!,1\n2,3\n", "line 2: Frequency is '#DIV/0!'"),
        ("Frequency;SkyX\n1,2;5.500\n", "'5.500' may mark decimals or thousands"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_doubtful_tables_are_refused_with_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_table(saved(text), COLUMNS)


def test_oversized_table_is_refused(saved, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    with pytest.raises(InputError, match="the limit is"):
        read_table(saved(CLEAN), COLUMNS)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(
        st.tuples(
            st.text("=+-@#'\";,|a<é 1", max_size=6).map(str.strip),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        max_size=4,
    )
)
def test_written_tables_read_back_exactly(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("tables") / "table.csv"
    names, values = [row[0] for row in rows], [row[1] for row in rows]
    write_table(path, {"Name": np.array(names, object), "Frequency": values, "SkyX": values})
    table = read_table(path, COLUMNS)
    assert (table["Name"].tolist(), table["Frequency"].tolist()) == (names, values)


def test_formulas_stay_text(tmp_path):
    write_table(tmp_path / "t.csv", {"Name": ["=1+1"], "x": [-1.0]})
    assert (tmp_path / "t.csv").read_text() == "Name,x\n'=1+1,-1.0\n"


@pytest.mark.parametrize(
    "text",
    [
        "frequency,A,E\n0.001,1e-40,1e-40\n0.1,1e-44,1e-44\n",
        "frequency,A_median,A_lower,E_median\n0.1,1e-44,0,1e-44\n0.001,1e-40,0,1e-40\n",
        "Frequency;ASD\n0;0\n0,001;1e-20\n0,1;1e-22\n1;0\n",
        "# my noise\n0.001 1e-40\n0.1 1e-44\n",
    ],
)
def test_spectrum_is_interpolated_in_logarithms(saved, text):
    power = read_spectrum(saved(text), "AE", 0.002, 0.02).at(np.array([0.01]))
    np.testing.assert_allclose(power, [[1e-42], [1e-42]], rtol=1e-12)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("frequency,psd\n0.001,1e-20\n0.1,1e-22\n", "amplitude spectrum"),
        ("frequency,psd\n1,1e-40\n100,1e-44\n", "mHz"),
        ("frequency,psd\n0.001,1e-40\n0.01,1e-44\n", "covers 0.001 to 0.01 Hz"),
        ("frequency,A\n0.001,1e-40\n0.1,1e-44\n", "no column for E"),
        ("frequency,psd\n0.001,1e-40\n0.01,0\n0.1,1e-44\n", "not at 0.01 Hz"),
        ("frequency,psd\n0.001,1e-40\n0.001,2e-40\n0.1,1e-44\n", "appears twice"),
        ("frequency,psd\n", "at least two rows"),
        ("frequency,level\n0.001,1e-40\n0.1,1e-44\n", "A, A_median, psd"),
        ("f (mHz),ASD\n0.001,1e-40\n0.1,1e-44\n", "frequency"),
    ],
)
def test_mistaken_spectra_are_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_spectrum(saved(text), "AE", 0.002, 0.02)
