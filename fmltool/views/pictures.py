# moved
from fmltool.views import check_picture_path as check_picture_path
