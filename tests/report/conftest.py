import pytest

from augworth.analyse.study import Published
from augworth.report.build import aggregate_study
from tests.analyse.synthetic import HOSTILE, World, write_study


@pytest.fixture
def without_figures(monkeypatch):
    """Drawing is most of the time that aggregation takes, and the two studies below cover it."""
    monkeypatch.setattr("augworth.report.figures.catalogue.save", lambda figure, stem: None)


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """An aggregated image study with every measure, in which every name looks like markup."""
    world = World(
        gains={HOSTILE[0]: (3, 6), HOSTILE[1]: (-8, -3), HOSTILE[2]: (0, 0)},
        datasets=(HOSTILE[3],),
        model=HOSTILE[4],
        classes=HOSTILE,
        ks=(1, 8),
        fractions=(0.25, 0.5, 2),
        mixing=(HOSTILE[0],),
        linearity=-0.05,
    )
    outline = write_study(tmp_path_factory.mktemp("hostile"), world, name=HOSTILE[0], description=HOSTILE[5])
    aggregate_study(outline)
    return outline


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """An aggregated study of points in the plane, with a published table."""
    world = World(kind="points", datasets=("circles", "moons"), classes=("0", "1"), seeds=8, append=True)
    published = [
        Published(dataset="circles", augmentation="none", regime="none", accuracy=(80.5, 5.83)),
        Published(
            dataset="circles",
            augmentation="bad",
            regime="mrr",
            accuracy=(61.13, 7.77),
            air=(0.4, 0.06),
            aw=-1238.03,
        ),
    ]
    outline = write_study(tmp_path_factory.mktemp("toy"), world, name="toy", published=published)
    aggregate_study(outline)
    return outline
