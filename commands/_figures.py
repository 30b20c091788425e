"""Figures as the cells of a terminal table."""


def figure(value: float | None, interval: tuple[float, float] | None = None) -> str:
    """One decimal, with its interval if it has one; a dash for a figure that could not be had."""
    if value is None:
        return "-"
    return f"{value:.1f}" + (f" ({interval[0]:.1f} to {interval[1]:.1f})" if interval else "")


def shares(percentages: dict[str, float]) -> str:
    return ", ".join(f"{name} {share:.1f}" for name, share in percentages.items())
