"""One HTML page that needs no other file, no script and no network."""

import base64
import dataclasses
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path
from string import Template

from whatwhere_training.report.findings import Check
from whatwhere_training.report.sections import Section
from whatwhere_training.settings import Settings

_DPI = 150
_CSS_PIXELS_PER_INCH = 96


def render(
    *, name: str, source: str, settings: Settings, checks: list[Check], sections: Iterable[Section]
) -> str:
    failed = [check for check in checks if check.failed]
    faults = ", ".join(dict.fromkeys(check.fault.lower() for check in failed))
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        name=escape(name),
        source=escape(source),
        status="bad" if failed else "good",
        verdict=f"Training went wrong: {faults}"
        if failed
        else f"Training worked: all {len(checks)} checks pass",
        faults="".join(
            f"<li><b>{check.fault}.</b> {escape(check.measured)} {escape(check.advice)}</li>"
            for check in failed
        ),
        checks="".join(
            _row(check.fault, "found" if check.failed else "no", check.measured)
            for check in sorted(checks, key=lambda check: check.fault)
        ),
        sections="\n".join(map(_section, sections)),
        settings=escape(_toml(dataclasses.asdict(settings))),
    )


def _row(*cells: str) -> str:
    return "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>"


def _section(section: Section) -> str:
    image, title = io.BytesIO(), escape(section.title)
    section.figure.savefig(image, format="png", dpi=_DPI, metadata={"Software": None})
    source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
    width = round(section.figure.get_figwidth() * _CSS_PIXELS_PER_INCH)
    return f'<h2>{title}</h2><p>{escape(section.text)}</p><img alt="{title}" width="{width}" src="{source}">'


def _toml(table: dict[str, object]) -> str:
    """As `whatwhere train --settings` reads it. Values are numbers, booleans and, last, tables of them."""
    return "\n".join(
        f"\n[{name}]\n{_toml(value)}" if isinstance(value, dict) else f"{name} = {str(value).lower()}"
        for name, value in table.items()
    )
