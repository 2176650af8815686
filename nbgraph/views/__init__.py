"""The widget, pictures and tables."""
