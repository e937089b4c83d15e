"""The results page: its rows, the records of their runs, and the page that is made of both."""
