# moved
from fmltool.learning.scores import least_squares as least_squares
from fmltool.learning.scores import rmse as rmse
