"""Reading and writing files: safe writes, JSON and pickles, spreadsheets and GIFs."""
