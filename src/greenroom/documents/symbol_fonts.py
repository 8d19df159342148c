"""Fonts that draw other signs in place of letters: an "m" in Symbol is the μ of "5 μg"."""

UNKNOWN = "\ufffd"

_SYMBOL = {
    **{ord(same): same for same in " !#%&()*+,-./0123456789:;<=>?[]_{|}"},
    **dict(enumerate("ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ", 0x41)),
    **dict(enumerate("αβχδεφγηιϕκλμνοπθρστυϖωξψζ", 0x61)),
    **dict(enumerate("′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…", 0xA2)),  # noqa: RUF001
    **dict(enumerate("∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓", 0xCE)),  # noqa: RUF001
    0x7E: "~",
    0xE5: "∑",
}
_WINGDINGS = {
    0x20: " ",
    0x6F: "☐",
    0x71: "☐",
    0x78: "☒",
    0xA8: "☐",
    0x6C: "●",
    0x6E: "■",
    0x76: "❖",
    0xA7: "▪",
    0xD8: "➢",
    0xE0: "→",
    **dict(enumerate("✗✓☒☑", 0xFB)),
}
_FONTS = {"Symbol": _SYMBOL, "Wingdings": _WINGDINGS, "Wingdings 2": {}, "Wingdings 3": {}, "Webdings": {}}


def in_unicode(text: str, font: str, *, is_symbol: bool = False) -> str:
    """Word stores such a sign as its byte, or as that byte above U+F000."""
    if font not in _FONTS:
        return UNKNOWN if is_symbol and not text.isprintable() else text
    return "".join(_FONTS[font].get(ord(c) & 0xFF, UNKNOWN) if ord(c) >> 8 in (0, 0xF0) else c for c in text)
