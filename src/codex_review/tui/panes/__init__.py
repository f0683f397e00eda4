"""The parts of the main screen. Each one renders a ViewModel."""
