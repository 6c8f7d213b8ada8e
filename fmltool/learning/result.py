# moved
from fmltool.learning.plan import Result as Result
from fmltool.learning.plan import RuleChanges as RuleChanges
