"""Files that are written, copied or removed by anything but a frame's own methods."""
