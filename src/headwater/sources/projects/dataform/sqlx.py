"""Turns a SQLX file into the JavaScript that declares its action."""

import json
import re
from collections import defaultdict

_BLOCK = r'\b(?P<block>config|js|pre_operations|post_operations|incremental_where|input(?: "[^"\n]*",?)+)\s*\{'
_IN_SQL = re.compile(rf"(?ms)(?P<break>---[ \t]*$)|(?:--|#)[^\n]*|/\*.*?\*/|{_BLOCK}|\$\{{|'''|\"\"\"|['\"{{}}]")
_IN_STRING = re.compile(r"\\.|\$\{|'''|\"\"\"|['\"\n]")
_IN_SCRIPT = re.compile(r"""(?s)//[^\n]*|/\*.*?\*/|'(?:\\.|[^\n'\\])*'|"(?:\\.|[^\n"\\])*"|[`{}]""")
_IN_TEMPLATE = re.compile(r"(?s)\\.|\$\{|`")
_CONTEXT = "const {self, ref, resolve, name, when, incremental, schema, database} = ctx;"


def to_script(text: str, name: str) -> str:
    """`name` is the action's, unless its config gives another. Raises ValueError at a block that is never closed."""
    scripts: dict[str, str] = defaultdict(str)
    sections: dict[str, list[list[str]]] = defaultdict(lambda: [[]])
    section, quote, depth, start, at = "queries", "", 0, 0, 0
    while found := (_IN_STRING if quote else _IN_SQL).search(text, at):
        token, at, statements = found[0], found.end(), sections[section]
        block, is_break = (None, False) if quote else (found["block"], bool(found["break"]))
        if token == "${" or block or is_break or (token == "}" and section != "queries" and not depth):
            statements[-1].append(json.dumps(text[start : found.start()]))
            if token == "${":
                at = _end_of_script(text, at)
                statements[-1].append(f"ctx.fill(() => ({text[found.end() : at - 1]}\n))")
            elif block in ("config", "js"):
                at = _end_of_script(text, at)
                scripts[block] += text[found.end() : at - 1] + "\n"
            elif is_break:
                statements.append([])
            elif block:
                section, sections[block] = block, [[]]  # of two blocks of one name, Dataform keeps the last
            else:
                section = "queries"
            start = at
        elif quote:
            is_closed = token.startswith(quote) or (token == "\n" and len(quote) == 1)
            at, quote = (found.start() + len(quote), "") if is_closed else (at, quote)
        elif token[0] in "'\"":
            quote = token
        else:
            depth += {"{": 1, "}": -1}.get(token, 0)
    sections[section][-1].append(json.dumps(text[start:]))

    def function(section: str) -> str:
        statements = ", ".join(f"[{', '.join(pieces)}].join('')" for pieces in sections[section])
        return f"function (ctx) {{ {_CONTEXT} {{ {scripts['js']} return [{statements}]; }} }}"

    config = f"{{name: {json.dumps(name)}, type: 'operations', {scripts['config']}}}"
    return f"sqlx({config}, {', '.join(map(function, ('queries', 'pre_operations', 'post_operations')))});"


def _end_of_script(text: str, start: int) -> int:
    """Just past the brace that closes the JavaScript which begins at `start`."""
    opened, at = ["{"], start
    while opened:
        if not (found := (_IN_TEMPLATE if opened[-1] == "`" else _IN_SCRIPT).search(text, at)):
            raise ValueError(f"The brace on line {text.count(chr(10), 0, start) + 1} is never closed.")
        token, at = found[0], found.end()
        if token == "}" or token == opened[-1] == "`":
            opened.pop()
        elif token in ("{", "${", "`"):
            opened.append(token)
    return at
