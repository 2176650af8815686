"""One file for each library, named after it. None imports its library until the user has."""
