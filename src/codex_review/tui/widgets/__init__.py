"""Line-based widgets, shared by the panes and the dialogs."""
