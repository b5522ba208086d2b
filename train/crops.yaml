# Native-resolution crops around targets, around other motion, and on clutter.
# `yolomg train --help` lists every setting and its default.
epochs: 30
