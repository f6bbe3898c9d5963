"""The static site, clicked through in a browser."""

from dataclasses import replace

from selenium.webdriver.common.by import By
from support import SMALL, cli, load
from support.browser import chromium

from rankhouse.synthetic import write_cluster

ODD_NAME = "../<img src=x onerror=window.hit=1>"
SLOW = replace(SMALL, ranks=5, slow_compute={3: 1.6})


def written(site):
    return {str(path.relative_to(site)): path.stat().st_mtime_ns for path in site.rglob("*.*")}


def test_it_leads_from_the_jobs_to_a_run_and_only_changed_pages_are_written(tmp_path, warehouse):
    site = tmp_path / "site"

    def update():
        before = written(site)
        assert cli("report", "-o", site, "-w", warehouse).returncode == 0
        return sorted(name.split("/")[-1] for name, _ in written(site).items() - before.items())

    write_cluster(tmp_path / "a/first", SLOW)
    write_cluster(tmp_path / "b", replace(SMALL, seed=1))
    load(tmp_path / "a", warehouse, job=ODD_NAME)
    load(tmp_path / "b", warehouse)
    assert update().count("run-1.html") == 2
    assert update() == []
    write_cluster(tmp_path / "a/second", replace(SLOW, start_ns=SLOW.start_ns + 10**13))
    load(tmp_path / "a", warehouse, job=ODD_NAME)
    assert update() == [".rankhouse-site.json", "index.html", "index.html", "run-2.html"]

    with chromium() as browser:
        browser.get((site / "index.html").as_uri())
        assert "2 of 2 slower kernels" in browser.find_element(By.ID, "hosts").text
        browser.find_element(By.CSS_SELECTOR, "#jobs").find_element(By.LINK_TEXT, ODD_NAME).click()
        assert browser.find_element(By.TAG_NAME, "h1").text == ODD_NAME
        assert browser.find_elements(By.CSS_SELECTOR, "#chart-history .point")
        browser.find_element(By.LINK_TEXT, "1").click()
        assert "held up by rank 3" in browser.find_element(By.ID, "verdict").text
        assert browser.find_elements(By.CSS_SELECTOR, "#timeline-plot .point")
        browser.find_element(By.LINK_TEXT, "All jobs").click()
        assert browser.title.startswith("All jobs")
        assert browser.get_log("browser") == []

    (site / "notes.txt").write_text("mine")
    assert cli("drop", "b", "-w", warehouse).returncode == 0
    update()
    assert len(list(site.glob("job-*"))) == 1 and (site / "notes.txt").exists()


def test_somebody_elses_site_is_left_alone(tmp_path, real_warehouse):
    (tmp_path / "index.html").write_text("theirs")
    refused = cli("report", "-o", tmp_path, "-w", real_warehouse)
    assert refused.returncode == 1 and "not ours" in refused.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]
