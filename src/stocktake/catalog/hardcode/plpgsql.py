"""Cuts a function body into plain SQL. No permissively licensed parser reads PL/pgSQL, but its frame is simple."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from sqlglot import Token, TokenType
from sqlglot.dialects.postgres import Postgres

_FRAME = ("BEGIN", "ATOMIC", "DECLARE", "ELSE", "THEN", "LOOP", "END", "EXCEPTION", "EXIT", "CONTINUE")
_CONDITIONS = ("IF", "ELSIF", "ELSEIF", "WHILE", "CASE", "WHEN")
_QUERIES = ("SELECT", "WITH", "VALUES", "TABLE", "(")
_STATEMENTS = (*_QUERIES, "INSERT", "UPDATE", "DELETE", "MERGE", "CREATE")
_WITH_ARGUMENTS = ("PERFORM", "CALL", "EXECUTE", "ASSERT", "RAISE")
_LEVELS = ("DEBUG", "LOG", "INFO", "NOTICE", "WARNING", "EXCEPTION")
_NESTING = {"(": 1, "[": 1, "CASE": 1, ")": -1, "]": -1, "END": -1}


class _Tokenizer(Postgres.Tokenizer):
    COMMANDS: ClassVar[set[TokenType]] = set()  # or all that follows DECLARE or CALL would be one token


@dataclass(frozen=True)
class PlainSql:
    """A statement of plain SQL, and the names that receive what it returns."""

    sql: str
    columns: Sequence[str] = ()


class Body:
    def __init__(self, source: str, returns: Sequence[str]) -> None:
        self._source, self._returns = source, returns

    def statements(self) -> Iterator[list[Token]]:
        """The tokens up to each semicolon, which is kept for the comments that cling to it."""
        statement: list[Token] = []
        for token in _Tokenizer(dialect="postgres").tokenize(self._source):
            statement.append(token)
            if token.token_type is TokenType.SEMICOLON:
                yield statement
                statement = []
        yield statement

    def pieces(self, statement: list[Token]) -> Iterator[PlainSql]:
        tokens = [token for token in statement if token.token_type is not TokenType.SEMICOLON]
        while tokens:
            word = self._word(tokens[0])
            if word in _FRAME:
                tokens = tokens[1:]
            elif word == "<":  # <<label>>
                tokens = tokens[5:]
            elif word in _CONDITIONS:
                end = 1 + self._find(tokens[1:], "THEN", "LOOP", "WHEN")
                yield from self._value(tokens[1:end])
                tokens = tokens[end:]
            elif word in ("FOR", "FOREACH"):
                start, end = self._find(tokens, "IN") + 1, self._find(tokens, "LOOP")
                yield from self._loop(tokens[start:end])
                tokens = tokens[end:]
            else:
                yield from self._statement(word, tokens)
                return

    def _statement(self, word: str, tokens: list[Token]) -> Iterator[PlainSql]:
        second = self._word(tokens[1]) if len(tokens) > 1 else ""
        if word == "RETURN":
            yield from self._value(tokens[2:] if second in ("QUERY", "NEXT") else tokens[1:], self._returns)
        elif word in _WITH_ARGUMENTS:
            yield from self._arguments(tokens[2:] if word == "RAISE" and second in _LEVELS else tokens[1:])
        elif word in _STATEMENTS:
            yield self._query(tokens, self._returns)
        elif (cursor := self._find(tokens, "FOR")) < len(tokens):
            yield from self._value(tokens[cursor + 1 :])
        elif (sign := self._find(tokens, ":=", "=", "DEFAULT")) < len(tokens):
            # `NEW.total := 1` names its target last, and `total integer := 1` first.
            yield from self._value(tokens[sign + 1 :], [tokens[sign - 1 if second == "." else 0].text])

    def _loop(self, tokens: list[Token]) -> Iterator[PlainSql]:
        if ".." in self._text(tokens) and self._word(tokens[0]) not in (*_STATEMENTS, "EXECUTE"):
            yield PlainSql(f"SELECT {self._text(tokens).replace('..', ', ')}")
        else:
            yield from self._value(tokens)

    def _value(self, tokens: list[Token], columns: Sequence[str] = ()) -> Iterator[PlainSql]:
        word = self._word(tokens[0]) if tokens else None
        if word == "EXECUTE":
            yield from self._arguments(tokens[1:])
        elif word in _STATEMENTS and word != "(":
            yield self._query(tokens, columns)
        elif word:
            yield PlainSql(f"SELECT {self._text(tokens)}", columns)

    def _arguments(self, tokens: list[Token]) -> Iterator[PlainSql]:
        using = self._find(tokens, "USING")
        yield from self._value(tokens[: min(using, self._find(tokens, "INTO"))])
        yield from self._value(tokens[using + 1 :])

    def _query(self, tokens: list[Token], columns: Sequence[str]) -> PlainSql:
        """Lifts out `INTO a, b`, which is not SQL."""
        start = self._find(tokens, "INTO")
        while start < len(tokens) and self._word(tokens[start - 1]) in ("INSERT", "MERGE"):
            start += 1 + self._find(tokens[start + 1 :], "INTO")
        if start == len(tokens):
            return PlainSql(self._text(tokens), columns)
        end, targets = start + 1 + (self._word(tokens[min(start + 1, len(tokens) - 1)]) == "STRICT"), []
        while end < len(tokens):
            following = self._word(tokens[end + 1]) if end + 1 < len(tokens) else ""
            if following != ".":
                targets.append(tokens[end].text)
            end += 2 if following in (".", ",") else 1
            if following not in (".", ","):
                break
        return PlainSql(f"{self._text(tokens[:start])} {self._text(tokens[end:])}", targets)

    def _find(self, tokens: list[Token], *words: str) -> int:
        """The place of the first of `words` outside brackets and CASE; past the end if there is none."""
        depth = 0
        for place, token in enumerate(tokens):
            word = self._word(token)
            if depth == 0 and word in words:
                return place
            depth += _NESTING.get(word, 0)
        return len(tokens)

    def _word(self, token: Token) -> str:
        """As written, so that a string or a quoted name is never taken for a keyword."""
        return self._text([token]).upper()

    def _text(self, tokens: list[Token]) -> str:
        return self._source[tokens[0].start : tokens[-1].end + 1] if tokens else ""
