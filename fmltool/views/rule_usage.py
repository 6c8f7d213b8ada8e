# moved
from fmltool.views.summary import RuleUsage as RuleUsage
