"""The report: HTML with no script, and nothing to fetch."""

import math
from collections.abc import Sequence
from html import escape

from sparkops.drift.checks import LIMITS, Limits, Verdict
from sparkops.drift.figures import USUAL_PSI, USUAL_RATES, ColumnDrift
from sparkops.drift.messages import capitalized, complaints, gist_of, position_name
from sparkops.drift.names import figure_text, percent, quoted
from sparkops.drift.shares import Shares
from sparkops.ops.errors import listing
from sparkops.plan.storage import place_of, write_file

_NAMING = "The report", "drift.html"
_OPEN_COLUMNS = 5
_MOST_NEW_VALUES, _MOST_POSITIONS = 20, 3
_HEADINGS = {"psi": "PSI", "length_psi": "Length PSI", "null_rate": "Null rate", "unseen_rate": "Unseen rate"}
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
& .head, & summary { display: grid; grid-template-columns: 14px 52px minmax(0, 1fr) 64px 72px 130px 130px }
& .head, & summary { gap: 8px; padding: 6px }
& .head { margin-top: 14px; font-size: 12px } & summary { cursor: pointer } & summary:hover { background: #f3f5f8 }
& summary::before { content: "\\25B8" } & [open] > summary::before { content: "\\25BE" }
& details { border-top: 1px solid #d9dee5 } & .figure { text-align: right; font-variant-numeric: tabular-nums }
& .text { overflow-wrap: anywhere; white-space: pre-wrap; unicode-bidi: isolate } & .fail { color: #b3261e }
& .body { padding: 0 6px 14px 28px }
& .bins { display: grid; grid-template-columns: minmax(0, 2fr) 3fr 3fr; gap: 2px 12px; font-size: 13px }
& .bins + p, & .positions + p { margin-top: 14px }
& .positions { display: flex; align-items: end; height: 48px; background: #f3f5f8 }
& .positions i { flex: 1; min-height: 1px; background: linear-gradient(to left, #fff 10%, #0000 0) #1668c7 }
& .positions .failed { background-color: #b3261e }
& .bar { display: flex; align-items: center; gap: 6px } & .bar i { height: 12px; background: #8795a8 }
& .bar + .bar i { background: #1668c7 }
& code { background: #f3f5f8; color: inherit; padding: 1px 4px; border-radius: 3px }
""".replace("&", ".sparkops-drift")


def _text(text: str, tag: str = "span") -> str:
    return f'<{tag} class="text">{escape(text)}</{tag}>'


def _bins(shares: Shares, title: str = "") -> str:
    shown = [each for each in shares.by_bin if each[1] or each[2]]
    longest = max((max(own) for _, *own in shown), default=1)

    def bar(share: float) -> str:
        return f'<span class="bar"><i style="width:{78 * share / longest:.1f}%"></i>{escape(percent(share))}</span>'

    rows = "".join(_text(name) + bar(old) + bar(now) for name, old, now in shown)
    heading = f"<p>{_text(title, 'b')}</p>" if title else ""
    return f'{heading}<div class="bins"><span></span><small>Baseline</small><small>Today</small>{rows}</div>'


def _positions(verdict: Verdict) -> str:
    """The PSI of each, and the bins of the worst."""
    column, failed = verdict.column, {each.part.position for each in verdict.failures}
    if not (positions := [each for each in column.positions if any(each.today)]):
        return ""
    highest = max(USUAL_PSI, *(each.psi for each in positions))
    heights = ((each.position in failed, math.sqrt(each.psi / highest)) for each in positions)
    bars = "".join(f'<i{" class=failed" * has_failed} style="height:{own:.0%}"></i>' for has_failed, own in heights)
    worst = sorted(positions, key=lambda each: (each.position not in failed, -each.psi))
    shown = worst[: min(len(failed - {None}), _MOST_POSITIONS) or 1]
    charts = (_bins(each, f"{capitalized(position_name(column, each))}: PSI {each.psi:.3f}") for each in shown)
    title = f"<p><b>PSI by position</b> <small>(0 to {positions[-1].position}, from left to right)</small></p>"
    return f'{title}<div class="positions">{bars}</div>{"".join(charts)}'


def _charts(verdict: Verdict) -> str:
    column, charts = verdict.column, []
    if column.lengths and (psi := column.figures["length_psi"]) is not None:
        old, now = (column.figures[name] or 0 for name in ("baseline_mean_length", "mean_length"))
        charts.append(_bins(column.lengths, f"Length, on average {old:,.1f} \u2192 {now:,.1f}: PSI {psi:.3f}"))
    if column.values and (column.values in column.parts or not column.parts):
        charts.append(_bins(column.values, "Values" * bool(charts)))
    if column.values and column.values.rare and (psi := column.figures["rare_psi"]) is not None:
        charts.append(_bins(column.values.rare, f"The rare values alone: PSI {psi:.3f}"))
    return "".join(charts) + _positions(verdict)


def _new_values(column: ColumnDrift) -> str:
    if not (new := column.new).distinct:
        return ""
    listed = new.most_frequent(_MOST_NEW_VALUES)
    which = "a sample of about" if new.is_sample else "the most frequent of" if len(listed) < new.distinct else "all"
    items = ", ".join(f"{_text(quoted(value), 'code')}&nbsp;&times;&nbsp;{count:,}" for value, count in listed)
    return f"<p><b>New values</b> <small>({which} {new.distinct:,})</small>: {items}</p>"


def _section(verdict: Verdict, is_open: bool) -> str:
    column, failing = verdict.column, [each.figure for each in verdict.failures]

    def figure(name: str) -> str:
        value, usual = column.figures[name], column.figures.get(USUAL_RATES.get(name, ""))
        text = escape(figure_text(name, value))
        before = "" if usual is None or value is None else f"<small>{escape(percent(usual))} &rarr;</small> "
        return f'<span class="figure{" fail" * (name in failing)}">{before}{text}</span>'

    passed = "<span></span>" if column.figures["psi"] is None and not column.parts else "<small>OK</small>"
    status = '<b class="fail">Failed</b>' if verdict.has_failed else passed
    gist = f' <span class="fail">{_text(gist_of(verdict))}</span>' if verdict.has_failed else ""
    line = f"{status}<span>{_text(column.name, 'b')}{gist}</span>{''.join(map(figure, _HEADINGS))}"
    reasons = "".join(f'<p class="fail">{_text(capitalized(each))}</p>' for each in complaints(verdict))
    notes = [f"Made from {listing(column.sources)}."] * bool(column.sources)
    notes += [f"{capitalized(reason)}." for reason in dict.fromkeys(column.skipped.values())]
    body = (
        reasons + "".join(f"<p>{_text(each, 'small')}</p>" for each in notes) + _charts(verdict) + _new_values(column)
    )
    return f'<details{" open" * is_open}><summary>{line}</summary><div class="body">{body}</div></details>\n'


def fragment(columns: Sequence[ColumnDrift], limits: Limits, rows: int, baseline_rows: int) -> str:
    verdicts = limits.judge(columns)
    failed = sum(verdict.has_failed for verdict in verdicts)
    problem = limits.too_few(rows) or (failed and f"{failed} of {len(columns)} columns drifted past their limits")
    title = f'<h1 class="fail">{problem}</h1>' if problem else "<h1>No column drifted past its limits</h1>"
    stated = ", ".join(f"{key} {'off' if (own := getattr(limits, key)) is None else own}" for key in LIMITS)
    others = f"; columns with their own: {_text(', '.join(limits.columns))}" if limits.columns else ""
    about = f"<p>{rows:,} rows against a baseline of {baseline_rows:,}. <small>Limits: {stated}{others}.</small></p>"
    figures = "".join(f'<span class="figure">{name}</span>' for name in _HEADINGS.values())
    head = f'<div class="head"><span></span><span></span><span>Column, the worst first</span>{figures}</div>'
    opened = min(sum(bool(verdict.failures) for verdict in verdicts) or 1, _OPEN_COLUMNS)
    sections = "".join(_section(each, at < opened) for at, each in enumerate(verdicts))
    return f'<div class="sparkops-drift"><style>{_STYLE}</style>{title}{about}{head}\n{sections}</div>'


def may_replace(path: str) -> bool:
    """Whether nothing is there, or an earlier report."""
    folder, name = place_of(path, *_NAMING)
    if not folder.size(name):
        return True
    with folder.filesystem.open_input_stream(folder.child(name), compression=None) as file:
        return b"<title>Drift report</title>" in file.read(200)


def save(html: str, path: str) -> None:
    write_file(path, _PAGE.format(html).encode(), *_NAMING)
