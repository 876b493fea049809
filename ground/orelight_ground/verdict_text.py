"""A verdict in one line."""

from orelight.verdict import Verdict

_MOST_CANDIDATES = 4


def verdict_line(verdict: Verdict) -> str:
    shots = f"{verdict.shots} shot{'' if verdict.shots == 1 else 's'}"
    match verdict.outcome:
        case "identified":
            detail = f"{verdict.label}, {verdict.probabilities[str(verdict.label)]:.0%}"
        case "ambiguous":
            more = len(verdict.candidates) - _MOST_CANDIDATES
            detail = " or ".join(verdict.candidates[:_MOST_CANDIDATES])
            detail += f" or {more} more" if more > 0 else ""
        case "unknown":
            detail = f"novelty {verdict.novelty:.2f}, nearest {', '.join(verdict.nearest)}"
        case _:
            detail = verdict.reason
    if verdict.mixture:
        detail += "; a mix of " + " and ".join(f"{s:.0%} {n}" for n, s in verdict.mixture.items())
    return f"{verdict.outcome} after {shots}: {detail}"
