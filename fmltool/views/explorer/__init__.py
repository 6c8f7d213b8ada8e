"""The page of the rule viewer and the designer, and the viewer as one file that needs no server."""

import html
import json
import re
from dataclasses import dataclass
from importlib.resources import files

from fmltool.model import FuzzySystem
from fmltool.views.explorer import scenes
from fmltool.views.formatting import rule_label, sentence

PAGE = files(__package__) / "page"

_VIEWER_MODULES = ("dom.js", "charts.js", "cards.js", "surface.js", "viewer.js", "standalone.js")
_MODULE_SYNTAX = re.compile(r"^import [^;]*;\n|^export ", re.MULTILINE)
_DOCUMENT = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
<header class="heading">
<h1>{title}</h1><details class="remark"><summary>Accuracy</summary>{accuracy}</details>
</header>
<main><div id="viewer"></div></main>
<script type="module">{script}</script>
"""


def as_json(value: object) -> str:
    """JSON with null for NaN and the infinities."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def standalone_page(system: FuzzySystem) -> tuple[str, tuple[str, ...]]:
    """The viewer, running on generated JavaScript, and the notes on that code's accuracy."""
    from fmltool.formats import codegen

    code = codegen.generate(scenes.by_part(system), "system.js", trace=True)
    scene = scenes.system_scene(system)
    scene["lines"] = [(v.name, scenes.term_lines(system, v.name)) for v in system.axis_variables]
    scene["keys"] = [(each.name, list(each.term_index)) for each in system.variables]
    scene["warnsOutside"] = system.outside in (None, "refuse")
    scene["defaults"] = [each.default for each in system.outputs]
    scene["rules"] = [
        [
            rule_label(rule, place),
            sentence(system, rule),
            [
                (
                    c.variable,
                    system.by_name[c.variable].term_index[c.term],
                    at >= len(rule.conclusions),
                )
                for at, c in enumerate(rule.all_conclusions)
            ],
        ]
        for place, rule in enumerate(system.rules)
    ]
    exported = ", ".join(re.findall(r"^export function (\w+)", code.data.decode(), re.MULTILINE))
    modules = "".join((PAGE / name).read_text("utf-8") for name in _VIEWER_MODULES)
    script = _MODULE_SYNTAX.sub(
        "", f"{modules}\nstart({as_json(scene)}, (() => {{\n{code.data.decode()}"
    )
    script += f"\nreturn {{ {exported} }};\n}})());\n"
    # Names stand in strings and comments, where these two could end the script's element.
    script = script.replace("</", "<\\/").replace("<!--", "\\x3c!--")
    style, title = (PAGE / "viewer.css").read_text("utf-8"), html.escape(scene["title"])
    accuracy = "<br>".join(map(html.escape, code.notes))
    return _DOCUMENT.format(title=title, style=style, script=script, accuracy=accuracy), code.notes


@dataclass(frozen=True, repr=False)
class InlineViewer:
    """The viewer as a notebook shows it: in a frame that cannot reach the notebook."""

    page: str
    height: int

    def _repr_html_(self) -> str:
        size = f'style="width:100%; height:{self.height:d}px; border:0"'
        page = html.escape(self.page)
        return (
            f'<iframe title="Rule viewer" sandbox="allow-scripts" {size} srcdoc="{page}"></iframe>'
        )
