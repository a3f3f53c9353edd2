"""Files on a disk, as `analyze`, `send` and uploads take them."""
