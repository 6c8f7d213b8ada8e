# moved
from fmltool.formats import import_file as import_file
from fmltool.formats import read_file as read_file
