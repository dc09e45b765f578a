"""Print on a console whose encoding, such as Windows' cp1252, lacks some characters."""

import codecs
import io
import sys
import unicodedata

_SIGNS = {"−": "-", "–": "-", "×": "x", "±": "+/-", "≤": "<=", "≥": ">=", "²": "^2"}


def spell_out_symbols() -> None:
    """Have the output write `sigma` for σ, and escape any other character that it lacks."""
    codecs.register_error("bayesreg.spell", _spell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="bayesreg.spell")


def _spell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    name = unicodedata.name(character, "")
    if name.startswith("GREEK SMALL LETTER "):
        return name.split()[3].lower().replace("lamda", "lambda"), error.start + 1
    return _SIGNS.get(character, ascii(character)[1:-1]), error.start + 1
