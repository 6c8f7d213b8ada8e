# moved
from fmltool.learning.columns import training_columns as training_columns
