"""What changed between two runs: the step, its parts, and the ops, all per step and rank."""

from rankhouse.compare.changes import Comparison
from rankhouse.compare.comparison import compare

__all__ = ["Comparison", "compare"]
