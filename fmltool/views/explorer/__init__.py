"""The rule viewer: a page that draws what the engine computes, and the server behind it."""
