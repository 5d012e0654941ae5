"""Tables for a paper. They need no LaTeX package, and a user's text stays text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

from cmrlab.display import printable

SYMBOLS = {
    **{c: "\\" + c for c in "#$%&_{}"},
    **{c: "{" + c + "}" for c in "[*"},  # at the start of a row they would belong to the last \\
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": "{`}",
    **{"–": "{--}", "—": "{---}", "‘": "{`}", "’": "{'}", "“": "{``}", "”": "{''}"},
    **{"ß": r"{\ss}", "ø": r"{\o}", "Ø": r"{\O}", "ł": r"{\l}", "Ł": r"{\L}", "ı": r"{\i}"},
    **{"æ": r"{\ae}", "Æ": r"{\AE}", "œ": r"{\oe}", "Œ": r"{\OE}"},
    **{"−": "$-$", "×": r"$\times$", "·": r"$\cdot$", "±": r"$\pm$", "∞": r"$\infty$"},
    **{"≤": r"$\leq$", "≥": r"$\geq$", "≈": r"$\approx$", "→": r"$\to$", "√": r"$\surd$"},
    **{"‖": r"$\|$", "ℓ": r"$\ell$", "ε": r"$\varepsilon$", "λ": r"$\lambda$", "Λ": r"$\Lambda$"},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),  # TeX has no names for these
}
GREEK = "αβγδζηθικμνξπρστυφχψωΓΔΘΞΠΣΥΦΨΩ"
ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def text(words: str) -> str:
    r"""The words as they read. A letter that LaTeX's own fonts lack is given by its code point.

    >>> print(text("50% of ρ_k"))
    50\% of $\rho$\_k
    """
    normalised = printable(unicodedata.normalize("NFC", words))
    pieces = re.split(r"(?<=-)(?=-)|(?<=')(?=')", normalised)  # which TeX would join into one sign
    return "{}".join("".join(map(_character, piece)) for piece in pieces)


def _character(c: str) -> str:
    if c in SYMBOLS or c.isascii():
        return SYMBOLS.get(c, c)
    if c in GREEK:
        name = unicodedata.name(c).split()[-1]
        return f"$\\{name.lower() if c.islower() else name.title()}$"
    kind, parts = unicodedata.decomposition(c), unicodedata.normalize("NFKD", c)
    if kind.startswith(("<sub>", "<super>")):
        return rf"\text{kind[1 : kind.index('>')]}script{{{text(parts)}}}"
    if kind.startswith("<") and parts != c:
        return text(parts)
    if len(parts) == 2 and parts[0].isascii() and parts[0].isalpha() and parts[1] in ACCENTS:
        return f"\\{ACCENTS[parts[1]]}{{{parts[0]}}}"
    return f"{{[}}U+{ord(c):04X}]"


def number(value: float, digits: int) -> str:
    r"""With this many significant digits, however small it is.

    >>> print(number(0.0000123456, 3), number(0.5, 3), number(1234.5, 3))
    $1.23\times10^{-5}$ $0.500$ $1.23\times10^{3}$
    """
    if not math.isfinite(value):
        return "--" if math.isnan(value) else r"$\infty$"
    if not value:
        return "$0$"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -3 <= int(exponent) < digits:
        return f"${value:.{digits - 1 - int(exponent)}f}$"
    return rf"${mantissa}\times10^{{{int(exponent)}}}$"


def tabular(header: Sequence[str], groups: Iterable[tuple[str, Iterable[Sequence[str]]]]) -> str:
    """Groups of rows, each under its title. Cells are LaTeX already; the first is set left."""
    lines = [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\hline", _row(header)]
    for title, rows in groups:
        lines += [r"\hline", _row([rf"\multicolumn{{{len(header)}}}{{l}}{{\textbf{{{title}}}}}"])]
        lines += map(_row, rows)
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
