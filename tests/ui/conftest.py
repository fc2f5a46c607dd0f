import pytest

from tests.ui.driving import etcd_log, explorer_on


@pytest.fixture
def log(tmp_path, monkeypatch):
    """A small etcd log, in a folder that is also the current one."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "etcd.log").write_text(etcd_log())
    return tmp_path / "etcd.log"


@pytest.fixture
def explore():
    """Makes explorers, and closes their loaders afterwards."""
    made = []

    def make(*sources, **options):
        made.append(explorer_on(*sources, **options))
        return made[-1]

    yield make
    for screen in made:
        screen.explorer.session.loader.close()
