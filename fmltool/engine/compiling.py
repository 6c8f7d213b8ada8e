# moved
from fmltool.engine.jit import compiled as compiled
from fmltool.engine.jit import inline as formula  # noqa
from fmltool.engine.jit import kernel as kernel
