"""Special handling for one library each. A module here is loaded when its library's objects turn up."""
