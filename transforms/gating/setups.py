"""Say how the setups of two runs differ. A setup is written as `name=value; name=value`."""


def differences(was: str, now: str) -> str:
    old, new = (dict(pair.partition("=")[::2] for pair in own.split("; ")) for own in (was, now))
    return ", ".join(
        f"{name} went from {old.get(name, 'unknown')} to {new.get(name, 'unknown')}"
        for name in old | new
        if old.get(name) != new.get(name)
    )
