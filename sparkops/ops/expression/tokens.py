"""Cutting Spark SQL into words, names, numbers, text and symbols."""

import re
from typing import NamedTuple

from sparkops.ops.errors import shown
from sparkops.ops.expression.tree import mistake


class Token(NamedTuple):
    kind: str
    """One of word, name (which had backticks), number, text, symbol and end."""
    value: str
    character: int

    @property
    def key(self) -> str:
        """How the grammar knows a word or a symbol. A name or a text is never a keyword."""
        return self.value.lower() if self.kind in ("word", "symbol") else ""


_TOKEN = re.compile(
    r"""(?P<blank>\s+|--(?:\\\n|[^\r\n])*)
    |(?P<comment>/\*)
    |(?P<raw>r'[^']*'|r"[^"]*")
    |(?P<text>'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.|"")*+")
    |(?P<name>`(?:[^`]|``)*+`)
    |(?P<number>(?>[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?(?:bd|[dflsy])?(?!\w))
    |(?P<word>\w+)
    |(?P<symbol><=>|<=|>=|<>|!=|==|\|\||::|[^'"`])""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_ESCAPE = r"\\(u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|[01][0-7]{2}|.)"
# Spark keeps the backslash before the two wildcards of LIKE.
_ESCAPED = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}
_NOT_CLOSED = "a quote or a comment is not closed."


def tokens_of(sql: str) -> list[Token]:
    tokens, at = [], 0
    while at < len(sql):
        if not (found := _TOKEN.match(sql, at)):
            raise mistake(at + 1, _NOT_CLOSED)
        kind, value = str(found.lastgroup), found[0]
        if kind == "raw":
            kind, value = "text", value[2:-1]
        elif kind == "text":
            value = _unquoted(value, at + 1)
        elif kind == "name":
            value = value[1:-1].replace("``", "`")
        if kind not in ("blank", "comment"):
            tokens.append(Token(kind, value, at + 1))
        at = _after_comment(sql, at) if kind == "comment" else found.end()
    return [*tokens, Token("end", "", len(sql) + 1)]


def _after_comment(sql: str, start: int) -> int:
    """A comment may hold others."""
    depth = 0
    for edge in _COMMENT_EDGE.finditer(sql, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    raise mistake(start + 1, _NOT_CLOSED)


def _unquoted(literal: str, character: int) -> str:
    quote = literal[0]

    def meaning(found: re.Match[str]) -> str:
        escape = found[1] or quote
        if len(escape) == 1:
            return _ESCAPED.get(escape, escape)
        return chr(int(escape, 8) if len(escape) == 3 else int(escape[1:], 16))

    text = re.sub(f"{_ESCAPE}|{quote * 2}", meaning, literal[1:-1], flags=re.DOTALL)
    try:
        # Two escapes may be the halves of one character, as they are in Java.
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise mistake(character, f"{shown(literal)} holds half of a character. Write both halves.") from None
