# moved
from fmltool.learning.task import validation_rows as validation_rows
from fmltool.learning.task import validation_split as validation_split
