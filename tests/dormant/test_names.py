"""Names that imitate those of popular packages."""

import pytest

from blastcell.dormant.names import imitated_by, popular_names
from tests.builders.containers import as_tgz, as_wheel
from tests.source.reading import read


@pytest.mark.parametrize(
    ("registry", "name", "imitated"),
    [
        ("pypi", "reqeusts", "requests"),
        ("pypi", "Colourama", "colorama"),
        ("pypi", "dateutil_python", "python-dateutil"),
        ("pypi", "ur1lib3", "urllib3"),
        ("npm", "crossenv", "cross-env"),
        ("npm", "lodahs", "lodash"),
        ("pypi", "Python_DateUtil", None),
        ("pypi", "boto4", None),
        ("npm", "@babel/corw", None),
        ("npm", "northwind-billing", None),
    ],
)
def test_a_name_is_flagged_only_if_it_is_nearly_a_popular_one(registry, name, imitated):
    assert imitated_by(registry, name, popular_names(registry, None)) == imitated


def test_an_admins_list_takes_the_place_of_the_shipped_one(tmp_path):
    (tmp_path / "popular").mkdir()
    (tmp_path / "popular/pypi.txt").write_text('# ours\r\n"northwind-core",12\r\n', encoding="utf-16")
    listed = popular_names("pypi", tmp_path)
    assert imitated_by("pypi", "northwnid-core", listed) == "northwind-core"
    assert imitated_by("pypi", "reqeusts", listed) is None


def test_the_name_is_the_one_that_the_package_gives_itself():
    assert read(as_wheel("reqeusts", {}), "a.whl").package == ("pypi", "reqeusts")
    assert read(as_tgz({"package/package.json": b'{"name": "lodahs"}'}), "a.tgz").package == ("npm", "lodahs")
    assert read("pkg:npm/%40a/b@1.0.0", "a").package == ("npm", "@a/b")
