# moved
from fmltool.views.description import BRIEF as BRIEF
from fmltool.views.description import WHOLE as WHOLE
from fmltool.views.description import as_text as as_text
