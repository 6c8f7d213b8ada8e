# moved
from fmltool.formats.rule_text import assemble as assemble
