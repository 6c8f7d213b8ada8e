"""What `.fis`, `.fcl` and `.fll` share.

Each format only parses text into a `Draft` and prints one. What the text means is settled here:
`importing` makes a system of a draft, and `exporting` a draft of a system.
"""
