# moved
from fmltool.formats.fml.document import Element as Element
from fmltool.formats.fml.document import codec_of as codec_of
from fmltool.formats.fml.document import line_of as line_of
from fmltool.formats.fml.document import parse as parse
