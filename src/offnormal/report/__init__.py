"""Results to HTML and figures."""
