"""Checks the entries of gettext catalogs that a change adds or edits."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator

import polib
from triumvir import Agent, Finding, Report, finding

PRINTF = r"%%|%(?:\(\w+\)|\d+\$)?[-+#0]*\d*(?:\.\d+)?[hlz]*[diuxXeEfgGcsr]"
BRACES = r"\{\{|\}\}|\{[\w.]*(?:[!:][^{}]*)?\}"
SYNTAXES = {
    "c-format": PRINTF,
    "javascript-format": PRINTF,
    "php-format": PRINTF,
    "python-format": PRINTF,
    "python-brace-format": BRACES,
}


class WitWorld(Agent):
    def work(self) -> Report:
        added: defaultdict[str, list[int]] = defaultdict(list)
        for line in self.added_lines():
            # Tools rewrite the comments of every entry, so only text and flags count.
            if line.file.endswith(".po") and re.match(r"\s*(#,|[^#\s])", line.text):
                added[line.file].append(line.number)
        findings = [found for path, lines in added.items() for found in check(path, lines)]
        return self.verdict(f"Catalogs checked: {len(added)}. Faults: {len(findings)}.", findings)


def check(path: str, added: list[int]) -> Iterator[Finding]:
    try:
        # The library opens the file itself.
        catalog = polib.pofile(path)
    except (OSError, UnicodeError) as error:
        yield finding(70, "syntax", f"The catalog cannot be read: {error}", path)
        return
    plurals = re.search(r"nplurals\s*=\s*(\d+)", catalog.metadata.get("Plural-Forms", ""))
    starts = [entry.linenum or 1 for entry in catalog]
    for index in sorted({bisect_right(starts, line) - 1 for line in added} - {-1}):
        entry = catalog[index]
        # gettext shows the original in place of these.
        if entry.obsolete or entry.fuzzy:
            continue
        for kind, message in faults(entry, int(plurals[1]) if plurals else None):
            yield finding(70, kind, message, path, starts[index])


def faults(entry: polib.POEntry, plurals: int | None) -> Iterator[tuple[str, str]]:
    forms = [form for form in entry.msgstr_plural.values() or [entry.msgstr] if form]
    if entry.msgid_plural and forms and plurals and len(forms) < plurals:
        yield "plural-forms", f"The language has {plurals} plural forms, and this has {len(forms)}."
    for syntax in sorted({SYNTAXES[flag] for flag in entry.flags if flag in SYNTAXES}):
        wanted = placeholders(syntax, entry.msgid) | placeholders(syntax, entry.msgid_plural)
        for form in forms:
            found = placeholders(syntax, form)
            for extra in found - wanted:
                yield "placeholder", f"`{form}` has a `{extra}` that the original lacks."
            # A plural form may spell its number out.
            if not entry.msgid_plural:
                for lost in wanted - found:
                    yield "placeholder", f"`{form}` lacks the original's `{lost}`."


def placeholders(syntax: str, text: str) -> Counter[str]:
    """One with a name may be repeated, and `%2$s` is a `%s` that has been moved."""
    found = [it for it in re.findall(syntax, text) if it not in ("%%", "{{", "}}")]
    named = {it for it in found if re.match(r"%\(|\{\w", it)}
    return Counter(sorted(named) + [re.sub(r"\d+\$", "", it) for it in found if it not in named])
