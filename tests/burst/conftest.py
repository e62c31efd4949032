import pytest

GW150914 = 1126259462.42


@pytest.fixture(scope="session")
def event_files(shared):
    return sorted((shared / "data").glob("?-?1_LOSC_4_V2-1126259446-32.hdf5"))


@pytest.fixture(scope="session")
def event_strain(event_files):
    from globalfit.burst.strain import load_strain

    return load_strain(event_files, [GW150914])
