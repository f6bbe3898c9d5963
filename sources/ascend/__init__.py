"""The Ascend profilers' output. Start at `format`; `forms` says which file gives what."""
