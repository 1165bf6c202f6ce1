"""An exception as the few lines that a user needs."""

import re

# An executor's error arrives as Spark's report. Ours are known by their class: from Python, and from `raise_error`.
# A Java form, whose own classes a Connect server cannot read back, and Spark 3.5 show only the frame that threw.
_OURS = re.compile(
    r"(?:\.RefusedColumnError:|\[USER_RAISED_EXCEPTION\]|java\.lang\.(?:IllegalArgument|Runtime)Exception:"
    r"(?=(?:.*\n(?!\tat ))*.*\n\tat (?:sparkops_|org\.apache\.spark\.sql\.catalyst\.expressions\.)))"
    r" (?s:(.+?))\s*(?:SQLSTATE: |\n\tat |\n\n|\Z)"
)
_COLON = re.compile(r"Relative path in absolute URI: \.?(.+?)(?:\.crc)?$", re.MULTILINE)
_CAUSE = re.compile(r"^(?:Caused by|): (?:[\w.$]+(?:Exception|Error): )+(.+)", re.MULTILINE)


def in_brief(error: BaseException) -> str:
    text = str(error)
    if not type(error).__module__.startswith(("pyspark", "py4j")):
        return text if isinstance(error, ValueError | OSError) else f"{type(error).__name__}: {text}"
    if ours := _OURS.search(text):
        return ours[1]
    if "No space left on device" in text:
        return "No space left on device. Free some, or write somewhere else."
    if colon := _COLON.search(text):
        return f'Spark cannot reach "{colon[1]}" this way, because of the colon in its name. Rename it.'
    causes = _CAUSE.findall(text)
    lines = causes[-1:] or [line for line in text.partition("\nJVM stacktrace")[0].splitlines() if line.strip()][:4]
    return re.sub(r" SQLSTATE: \w+", "", "\n".join(lines))[:1500] + "\nPass --verbose for Spark's full report."
