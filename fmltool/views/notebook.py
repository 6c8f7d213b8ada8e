# moved
from fmltool.views.description import as_html as as_html
