"""The review page: its data, its server and its static files."""
