"""Opening each file format and Python object as tables. `forms.py` chooses the reader."""
