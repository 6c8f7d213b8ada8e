# moved
from fmltool.views.explorer import FollowedFile as FollowedFile
