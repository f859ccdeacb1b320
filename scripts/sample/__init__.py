"""A small game of our own for the tour and the screenshot: `python -m sample FOLDER`."""
