"""What `.fis`, `.fcl` and `.fll` share.

Each format only parses text into a `Draft` and prints one. What the text means is settled here:
`importer` makes a system of a draft, and `exporter` a draft of a system.
"""
