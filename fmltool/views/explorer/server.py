# moved
from fmltool.views.explorer import Explorer as Explorer
