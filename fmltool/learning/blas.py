# moved
from fmltool.learning.task import one_blas_thread as one_blas_thread
