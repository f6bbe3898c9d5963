"""The manual says what the product does."""

import re
import runpy
from dataclasses import replace

import pytest
from support import REPOSITORY, SMALL, load, rows

from rankhouse.cli.demo import generate_profiles
from rankhouse.sources.io import limits
from rankhouse.synthetic import write_cluster

DOCS = REPOSITORY / "docs"
PAGES = [REPOSITORY / "README.md", *sorted(DOCS.glob("*.md"))]
RECIPES = dict(
    re.findall(
        r"^## ([^\n]+)\n.*?```sql\n(.*?)```", (DOCS / "cookbook.md").read_text(), re.S | re.M
    )
)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    root = tmp_path_factory.mktemp("demo")
    generate_profiles(root / "profiles")
    load(root / "profiles", root / "warehouse")
    return root / "warehouse"


@pytest.mark.parametrize("question", RECIPES)
def test_each_cookbook_query_has_an_answer_in_the_demo(demo, question):
    answer = rows(demo, RECIPES[question])
    assert answer
    assert all(any(cell is not None for cell in column) for column in zip(*answer, strict=True))


def test_the_cookbook_names_the_demos_planted_faults(demo):
    stragglers = rows(demo, RECIPES["Who holds up the others, and on which machine?"])
    assert [(row[0], row[3]) for row in stragglers] == [(2, "host"), (5, "compute")]
    assert [row[:2] for row in rows(demo, RECIPES["Is a link slow?"])] == [(6, 7)]


def test_no_cookbook_query_mixes_the_runs_of_a_job(tmp_path):
    later = replace(SMALL, start_ns=SMALL.start_ns + 10**13, slow_compute={1: 2})
    write_cluster(tmp_path / "both/earlier", SMALL)
    for folder in ("both/later", "alone"):
        write_cluster(tmp_path / folder, later)
    for name in ("both", "alone"):
        load(tmp_path / name, tmp_path / f"{name}-warehouse", job="demo-llm")
    for question, recipe in RECIPES.items():
        if "job = 'demo-llm'" in recipe:
            both, alone = (rows(tmp_path / f"{n}-warehouse", recipe) for n in ("both", "alone"))
            assert len(both) == len(alone) and (
                "LIMIT" in recipe or set(map(repr, both)) == set(map(repr, alone))
            ), question


def test_the_generated_pages_are_current():
    for path, text in runpy.run_path(str(DOCS / "generate.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_every_page(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page.parent != DOCS or f"(docs/{page.name})" in PAGES[0].read_text()


def test_every_limit_is_stated():
    stated = (DOCS / "inputs.md").read_text().split("## Limits")[1]
    for name, value in vars(limits).items():
        if name.endswith("_BYTES"):
            size = f"{value // 2**30} GiB" if value >= 2**30 else f"{value // 2**20} MiB"
            assert f" {size}" in stated, name
        elif name.isupper():
            assert f" {value:,} " in stated, name
