"""The report: HTML with no script, and nothing to fetch."""

from collections.abc import Sequence
from html import escape

from sparkops.drift.checks import FIGURES, Limits, Verdict
from sparkops.drift.figures import ColumnDrift, percent, quoted
from sparkops.plan.storage import Folder, printable

_OPEN_COLUMNS = 5
_MOST_NEW_VALUES = 20
_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>Drift report</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
</head><body>{}</body></html>
"""
# A notebook puts the report into its own page, so every rule is kept inside it.
_STYLE = """
& { font: 14px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff }
& { max-width: 980px; margin: auto; padding: 16px }
& h1 { font-size: 22px; margin: 0 } & p { margin: 6px 0 } & small, & .head { color: #596373 }
& .head, & summary { display: grid; grid-template-columns: 14px 52px minmax(0, 1fr) 64px 130px 130px }
& .head, & summary { gap: 8px; padding: 6px }
& .head { margin-top: 14px; font-size: 12px } & summary { cursor: pointer } & summary:hover { background: #f3f5f8 }
& summary::before { content: "\\25B8" } & [open] > summary::before { content: "\\25BE" }
& details { border-top: 1px solid #d9dee5 } & .figure { text-align: right; font-variant-numeric: tabular-nums }
& .text { overflow-wrap: anywhere; white-space: pre-wrap; unicode-bidi: isolate } & .fail { color: #b3261e }
& .body { padding: 0 6px 14px 28px }
& .bins { display: grid; grid-template-columns: minmax(0, 2fr) 3fr 3fr; gap: 2px 12px; font-size: 13px }
& .bar { display: flex; align-items: center; gap: 6px } & .bar i { height: 12px; background: #8795a8 }
& .bar + .bar i { background: #1668c7 }
& code { background: #f3f5f8; color: inherit; padding: 1px 4px; border-radius: 3px }
""".replace("&", ".sparkops-drift")


def _text(text: str, tag: str = "span") -> str:
    return f'<{tag} class="text">{escape(text)}</{tag}>'


def _bins(column: ColumnDrift) -> str:
    shown = [each for each in column.shares if each[1] or each[2]]
    longest = max((max(shares) for _, *shares in shown), default=1)

    def bar(share: float) -> str:
        return f'<span class="bar"><i style="width:{78 * share / longest:.1f}%"></i>{escape(percent(share))}</span>'

    rows = "".join(_text(name) + bar(old) + bar(now) for name, old, now in shown)
    return f'<div class="bins"><span></span><small>Baseline</small><small>Today</small>{rows}</div>'


def _new_values(column: ColumnDrift) -> str:
    if not (new := column.today.new).distinct:
        return ""
    listed = new.most_frequent(_MOST_NEW_VALUES)
    which = "a sample of about" if new.is_sample else "the most frequent of" if len(listed) < new.distinct else "all"
    items = ", ".join(f"{_text(quoted(value), 'code')}&nbsp;&times;&nbsp;{count:,}" for value, count in listed)
    return f"<p><b>New values</b> <small>({which} {new.distinct:,})</small>: {items}</p>"


def _section(verdict: Verdict, is_open: bool) -> str:
    column, failures = verdict
    figures, failing = column.figures, [FIGURES[each.key] for each in failures]

    def figure(name: str) -> str:
        value, usual = figures[name], figures.get(f"baseline_{name}")
        text = "" if value is None else f"{value:.3f}" if name == "psi" else escape(percent(value))
        before = "" if usual is None or value is None else f"<small>{escape(percent(usual))} &rarr;</small> "
        return f'<span class="figure{" fail" * (name in failing)}">{before}{text}</span>'

    status = '<b class="fail">Failed</b>' if failures else "<small>OK</small>" if column.has_rows else "<span></span>"
    line = status + _text(column.name, "b") + "".join(map(figure, ("psi", "null_rate", "unseen_rate")))
    reasons = f'<p class="fail">{escape("; ".join(map(str, failures)))}</p>' if failures else ""
    body = reasons + _bins(column) + _new_values(column)
    return f'<details{" open" * is_open}><summary>{line}</summary><div class="body">{body}</div></details>\n'


def fragment(columns: Sequence[ColumnDrift], limits: Limits, rows: int, baseline_rows: int) -> str:
    verdicts = limits.judge(columns)
    failed = sum(bool(verdict.failures) for verdict in verdicts)
    problem = limits.too_few(rows) or (failed and f"{failed} of {len(columns)} columns drifted past their limits")
    title = f'<h1 class="fail">{problem}</h1>' if problem else "<h1>No column drifted past its limits</h1>"
    stated = ", ".join(f"{key} {'off' if (own := getattr(limits, key)) is None else own}" for key in FIGURES)
    others = f"; columns with their own: {_text(', '.join(limits.columns))}" if limits.columns else ""
    about = f"<p>{rows:,} rows against a baseline of {baseline_rows:,}. <small>Limits: {stated}{others}.</small></p>"
    figures = "".join(f'<span class="figure">{name}</span>' for name in ("PSI", "Null rate", "Unseen rate"))
    head = f'<div class="head"><span></span><span></span><span>Column, the worst first</span>{figures}</div>'
    sections = "".join(_section(each, at < min(failed or 1, _OPEN_COLUMNS)) for at, each in enumerate(verdicts))
    return f'<div class="sparkops-drift"><style>{_STYLE}</style>{title}{about}{head}\n{sections}</div>'


def place_of(path: str) -> tuple[Folder, str]:
    """The report's folder and its name there."""
    whole = Folder.at(path)
    if printable(path).endswith("/") or whole.is_folder():
        raise ValueError(f'The report "{printable(path)}" is a folder. Name a file, such as drift.html in it.')
    parent, _, name = whole.path.rpartition("/")
    return Folder(whole.filesystem, parent or "/"), name


def may_replace(path: str) -> bool:
    """Whether nothing is there, or an earlier report."""
    folder, name = place_of(path)
    if not folder.size(name):
        return True
    with folder.filesystem.open_input_stream(folder.child(name), compression=None) as file:
        return b"<title>Drift report</title>" in file.read(200)


def save(html: str, path: str) -> None:
    folder, name = place_of(path)
    folder.create()
    folder.replace(name, _PAGE.format(html).encode())
