"""The choices that change what the SQL computes. A warehouse remembers them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    peak_tflops: float | None = None
    queue_warning_share: float = 0.7
    queue_channel_share: float = 0.95
    step_marker: str | None = None
    rules_folder: str | None = None
    # The folder's rules by name. Kept as text, so that rebuilding and remote workers need no file.
    own_rules: dict[str, str] = field(default_factory=dict)

    def variables(self) -> dict[str, float | str | None]:
        """Return the settings that SQL can read with getvariable."""
        return {
            "peak_tflops": self.peak_tflops,
            "queue_warning_share": self.queue_warning_share,
            "queue_channel_share": self.queue_channel_share,
            "step_marker": self.step_marker,
        }
