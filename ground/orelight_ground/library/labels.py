"""When two names mean the same class or specimen."""

import unicodedata
from collections import Counter

import numpy as np

from orelight.arrays import Names


def fold_label(label: str) -> str:
    """The form in which labels are compared: letter case and spacing do not count."""
    return "".join(unicodedata.normalize("NFKC", label).casefold().split())


def first_spellings(names: Names) -> Names:
    """Spell each name as its first occurrence does, less stray spaces."""
    spelling: dict[str, str] = {}
    texts = names.tolist()
    spelt = {
        text: spelling.setdefault(fold_label(text), _tidied(text)) for text in dict.fromkeys(texts)
    }
    return np.array([spelt[text] for text in texts], dtype=str)


def distinct_groups(labels: Names, specimens: Names) -> Names:
    """Name the specimens so that "1" of quartz and "1" of pyrite are not the same group."""
    pairs = list(zip(labels.tolist(), first_spellings(specimens).tolist(), strict=True))
    classes = Counter(specimen for _, specimen in set(pairs))
    return np.array(
        [name if classes[name] == 1 else f"{label}/{name}" for label, name in pairs], dtype=str
    )


def _tidied(name: str) -> str:
    """A folder's name need not be valid Unicode, as whatever is stored must be."""
    return " ".join(name.split()).encode(errors="backslashreplace").decode()
