import re

from replication.runtime import files


def test_a_module_imports_only_from_the_rows_above_its_own():
    page = (files.ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    rows = [re.findall(r"`(\w+)`", cell) for cell in re.findall(r"^\| (`.*?) \|", page, re.M)]
    level = {name: number for number, row in enumerate(rows) for name in row}

    for path in files.PACKAGE.rglob("*.py"):
        own = path.relative_to(files.PACKAGE).parts[0].removesuffix(".py")
        if not own.startswith("__"):
            imported = re.findall(r"from replication\.(\w+)", path.read_text(encoding="utf-8"))
            assert not [name for name in imported if name != own and level[name] >= level[own]], (
                path
            )
