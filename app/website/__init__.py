"""A static site of the whole warehouse: all jobs, each job's trend, and a page for each run."""

from rankhouse.website.pages import write_site

__all__ = ["write_site"]
