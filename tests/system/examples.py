"""The command lines that the README, docs/, the man pages and each --help show."""

import collections
import re
import textwrap

from harness import SOURCE

# Lines that belong together, in order. A mention is within a sentence, and may be a fragment.
Example = collections.namedtuple("Example", "source lines is_mention", defaults=[False])

PREFIX = r"\(?(?:[A-Z_]+=(?:'[^']*'|\S*) +|sudo +)*"
OURS = re.compile(PREFIX + r"(gavial|gatord)( |$)")
# A program's name in lower case, where output and files have a capital, "=", a comma or columns.
COMMAND = re.compile(PREFIX + r"[a-z./][\w./-]*(?: (?![ =])|$| +#)")


def block_lines(block):
    """A transcript's commands follow a prompt. Another block is commands if it starts with one."""
    lines = re.sub(r" *\\\n *", " ", textwrap.dedent(block)).strip().splitlines()
    if any(line.startswith("$ ") for line in lines):
        return [line[2:] for line in lines if line.startswith("$ ")]
    if COMMAND.match(lines[0]):
        return [line for line in lines if line and not line.startswith("#")]
    return [line for line in lines if OURS.match(line)]


def in_markdown(name, text):
    fence = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
    fences, prose = fence.findall(text), fence.sub("", text)
    yield Example(name, [body for language, body in fences if language in ("sh", "bash")])
    blocks = [body for language, body in fences if language in ("", "console")]
    for block in blocks + re.findall(r"(?<=\n\n)(?:    .*\n+)+", prose):
        yield Example(name, block_lines(block))
    for span in re.findall(r"`([^`]+)`", prose):
        if OURS.match(span) and " " in span:
            yield Example(name, [" ".join(span.split())], is_mention=True)


def in_man_page(name, text):
    text = text.replace("\\&", "").replace("\\-", "-").replace("\\e", "\\")
    blocks = re.findall(r"^\.Bd -literal.*?\n(.*?)^\.Ed", text, re.M | re.S)
    for block in blocks + re.findall(r"^\.Dl (.*)", text, re.M):
        yield Example(name, block_lines(block))


def in_help(name, text):
    """After two spaces comes what the line does."""
    lines = text.split("Examples:\n")[1].split("\n\n")[0].splitlines()
    for line in lines:
        yield Example(name, [re.sub(r"  .*", "", line.strip())])


def find(helps):
    """`helps` maps a name to a help text. An example that is shown twice is given once."""
    found = [example for name, text in helps.items() for example in in_help(name, text)]
    for path in sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/**/*.md")]):
        found += in_markdown(str(path.relative_to(SOURCE)), path.read_text())
    for path in sorted(SOURCE.glob("docs/man/*")):
        found += in_man_page(str(path.relative_to(SOURCE)), path.read_text())
    whole_first = sorted(found, key=lambda example: not example.is_mention)
    return list({tuple(e.lines): e for e in whole_first if e.lines}.values())
