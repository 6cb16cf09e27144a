"""The functions that scripts are made of. They are copied as text, each only into the scripts that name it."""
