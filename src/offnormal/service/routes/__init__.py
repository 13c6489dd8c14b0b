"""HTTP: the routes, the page, and who may use them."""
