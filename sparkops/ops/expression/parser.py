"""From Spark SQL to a tree. Only the driver, when a stage is built, needs this and sqlglot."""

import functools
import itertools
import math
import re
import sys
import threading
from typing import Any, NamedTuple

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import ParseError, TokenError

from sparkops.ops import limits
from sparkops.ops.errors import shown
from sparkops.ops.expression.tree import (
    ELEMENT,
    FUNCTIONS,
    TOO_DEEP,
    TOO_LARGE,
    Tree,
    checked_tree,
    mistake,
    unknown_function,
)

_BINARY: dict[type, str] = {
    **{exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%", exp.IntDiv: "div", exp.DPipe: "concat"},
    **{exp.EQ: "=", exp.NEQ: "!=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=", exp.NullSafeEQ: "<=>"},
    **{exp.And: "and", exp.Or: "or"},
}
_SYNONYMS = {"power": "pow", "ceiling": "ceil", "signum": "sign", "substr": "substring", "dayofmonth": "day"}
_TYPES = {
    **{"TINYINT": "int8", "SMALLINT": "int16", "INT": "int32", "BIGINT": "int64", "BOOLEAN": "bool"},
    **{"FLOAT": "float32", "DOUBLE": "float64", "DECIMAL": "float64", "TEXT": "string", "DATE": "date"},
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMPLTZ"), "timestamp"),
}
_BEFORE_A_BRACKET = {"and", "or", "not", "in", "between", "div", "case", "when", "then", "else", "cast", "try_cast"}
_PREFIXES = (TokenType.NOT, TokenType.DASH)
_FRAMES_A_LEVEL = 60
_recursion_lock = threading.Lock()


class Parsed(NamedTuple):
    tree: Tree
    columns: tuple[str, ...]
    """By the number that the tree's leaves give. `ELEMENT` is first, if it is there."""


@functools.lru_cache(256)
def parse(text: str) -> Parsed:
    if len(text) > limits.EXPRESSION_BYTES or len(text.encode()) > limits.EXPRESSION_BYTES:
        raise ValueError(TOO_LARGE)
    dialect = Dialect.get_or_raise("databricks")  # sqlglot's "spark" reads `cast` as `try_cast`.
    try:
        tokens = dialect.tokenize(text)
    except TokenError:
        opening = re.search(r"""['"`][^'"`]*$|/\*""", text)
        raise mistake(opening.start() + 1 if opening else 1, "a quote or a comment is not closed.") from None
    reader = _Reader(tokens)
    with _recursion_lock:  # sqlglot takes dozens of Python frames for each level.
        before = sys.getrecursionlimit()
        sys.setrecursionlimit(before + _FRAMES_A_LEVEL * limits.EXPRESSION_LEVELS)
        try:
            statements = dialect.parser().parse(tokens, text)
        except RecursionError:
            raise ValueError(TOO_DEEP) from None
        except ParseError as error:
            place = error.errors[0] if error.errors else {}
            token = next((t for t in tokens if (t.line, t.col) == (place.get("line"), place.get("col"))), tokens[-1])
            raise mistake(token.start + 1, f"SQL cannot be read at {shown(text[token.start :][:30])}.") from None
        finally:
            sys.setrecursionlimit(before)
    if len(statements) != 1 or statements[0] is None:
        raise mistake(1, "it must be one SQL expression.")
    if any(column.name == ELEMENT for column in statements[0].find_all(exp.Column)):
        reader.columns[ELEMENT] = 0
    return Parsed(checked_tree(reader.tree(statements[0], 1)), tuple(reader.columns))


class _Reader:
    def __init__(self, tokens: list[Any]) -> None:
        """Renames each function after its place. sqlglot would rewrite those it knows, as `log1p(x)` to `ln(x + 1)`."""
        self.columns: dict[str, int] = {}
        self.functions: dict[str, tuple[str, int]] = {}
        self.places = {token.text.lower(): token.start + 1 for token in reversed(tokens)}
        steps = ({TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(token.token_type, 0) for token in tokens)
        negations = (
            len(list(run)) for kind, run in itertools.groupby(t.token_type for t in tokens) if kind in _PREFIXES
        )
        if max([0, *itertools.accumulate(steps), *negations]) > limits.EXPRESSION_LEVELS:
            raise ValueError(TOO_DEEP)
        for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
            word, character = token.text.lower(), token.start + 1
            if token.token_type == TokenType.SELECT:
                raise mistake(character, "a subquery is not supported.")
            is_call = after and after.token_type == TokenType.L_PAREN and word.isidentifier()
            if is_call and word not in _BEFORE_A_BRACKET and not (before and before.token_type == TokenType.ALIAS):
                if _SYNONYMS.get(word, word) not in FUNCTIONS:
                    raise unknown_function(character, token.text)
                token.text, token.token_type = f"function_at_{character}", TokenType.VAR
                self.functions[token.text] = _SYNONYMS.get(word, word), character

    def tree(self, node: Any, level: int) -> Tree:
        while isinstance(node, exp.Paren):
            node = node.this
        if level > limits.EXPRESSION_LEVELS:
            raise ValueError(TOO_DEEP)
        if leaf := self._leaf(node):
            return leaf
        name, character, children = self._operation(node)
        arguments = [child if isinstance(child, tuple) else self.tree(child, level + 1) for child in children]
        return name, character or arguments[0][1], *arguments

    def _place(self, node: Any) -> int:
        return node.meta.get("start", -1) + 1 or self.places.get(node.name.lower(), 1)

    def _leaf(self, node: Any) -> Tree | None:
        if isinstance(node, exp.Column) and all(isinstance(part, exp.Identifier) for part in node.parts):
            name = ".".join(part.name for part in node.parts)
            return "column", self._place(node.parts[0]), self.columns.setdefault(name, len(self.columns))
        if isinstance(node, exp.Null | exp.Boolean):
            kind, value = ("null", None) if isinstance(node, exp.Null) else ("boolean", node.this)
            return kind, self.places.get("null" if value is None else str(value).lower(), 1), value
        negative = isinstance(node, exp.Neg) and isinstance(node.this, exp.Literal) and node.this.name.isdigit()
        literal = node.this if negative else node
        if not isinstance(literal, exp.Literal) or (negative and literal.is_string):
            return None
        if literal.is_string:
            return "string", self._place(literal), literal.name
        if literal.name.isdigit() and len(literal.name) < 100:
            return "integer", self._place(literal), (-1 if negative else 1) * int(literal.name)
        if not re.fullmatch(r"[\d.]+(e[+-]?\d+)?", literal.name, re.IGNORECASE) or math.isinf(float(literal.name)):
            raise mistake(self._place(literal), f"{shown(literal.name)} is not a finite number.")
        return "double", self._place(literal), (-1 if negative else 1) * float(literal.name)

    def _operation(self, node: Any) -> tuple[str, int, list[Any]]:
        """An operator is placed where its first operand is."""
        if isinstance(node, exp.Anonymous) and node.name in self.functions:
            return *self.functions[node.name], node.expressions
        if type(node) in _BINARY:
            return _BINARY[type(node)], 0, [node.this, node.expression]
        if isinstance(node, exp.Neg | exp.Not):
            return "negate" if isinstance(node, exp.Neg) else "not", 0, [node.this]
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            if node.args.get("negate"):
                return "not", 0, [exp.Is(this=node.this, expression=exp.Null())]
            return "is null", 0, [node.this]
        if isinstance(node, exp.In) and node.expressions:
            return "in", 0, [node.this, *node.expressions]
        if isinstance(node, exp.Between) and not node.args.get("symmetric"):
            return "between", 0, [node.this, node.args["low"], node.args["high"]]
        if isinstance(node, exp.Case):
            tests = [exp.EQ(this=node.this, expression=w.this) if node.this else w.this for w in node.args["ifs"]]
            branches = zip(tests, (when.args["true"] for when in node.args["ifs"]), strict=True)
            return "case", 0, [*itertools.chain(*branches), node.args.get("default") or exp.Null()]
        if isinstance(node, exp.Cast) and node.to.this.name in _TYPES:
            name = "try_cast" if isinstance(node, exp.TryCast) else "cast"
            return name, 0, [node.this, ("string", 1, _TYPES[node.to.this.name])]
        inside = node.find(exp.Identifier, exp.Literal)
        what = f"a cast to {node.to.sql('spark').lower()}" if isinstance(node, exp.Cast) else node.key
        raise mistake(self._place(inside) if inside else self.places.get(node.key, 1), f"{what} is not supported.")
