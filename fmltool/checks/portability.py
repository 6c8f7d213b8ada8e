# moved
from fmltool.formats.fml.portability import find_unportable as find_unportable
