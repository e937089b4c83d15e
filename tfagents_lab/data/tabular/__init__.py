"""Tables as people save them, and the columns in them."""
