# moved
from fmltool.learning.partitions import decimals_for as decimals_for
from fmltool.learning.partitions import round_outwards as round_outwards
from fmltool.learning.partitions import shorten as shorten
