"""What import-linter does not check."""

from helpers import ROOT

PACKAGE = ROOT / "plugin/clipcut"


def test_no_folder_is_crowded():
    assert len(list(PACKAGE.glob("*.py"))) <= 8
    folders = [each.parent for package in (PACKAGE, ROOT / "ingest") for each in package.rglob("__init__.py")]
    assert [folder for folder in folders if len(list(folder.glob("*.py"))) > 15] == []


def test_each_folder_of_tests_is_named_after_a_layer():
    tested = {each.parent.name for each in ROOT.glob("tests/*/test_*.py")}
    assert tested <= {each.stem for each in PACKAGE.iterdir()}
